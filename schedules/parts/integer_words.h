#pragma once

#include "schedules/dot.h"
#include "schedules/parts/contraction.h"

/// In a product of 8-bit integers, neighbours along the depth are taken together as one word. So a
/// template sees a shallower matrix of words, and multiplies those with a Dot.
namespace nncc {

struct WordMethod {
  Dot dot;
  /// How many integers make a word.
  int64_t group;
  /// Of the input as it is multiplied. As int16 it has lost its zero point; as bytes it has not.
  DType left;
  DType right;

  DType word_of(DType part) const {
    if (group == 1) return part;
    return group * byte_size(part) == 4 ? DType::Int32 : DType::Int16;
  }
};

/// Channels are padded to whole words at their end, and so not within groups.
bool has_words_of(const Workload& workload, int64_t group);

/// A workload with operands of words, and its matrices.
struct WordProduct {
  Workload workload;
  Contraction contraction;
};

WordProduct to_words(const Workload& workload, const WordMethod& method, const CpuModel& cpu);
Tensor weights_in_words(const Tensor& weights, const WordMethod& method);

/// The sum of (x - zero) * w is that of x * w, less zero times the sum of the column's weights.
/// These are packed as int32 after the weights, and that term is made from them.
Tensor column_sums(const Tensor& weights);
Expr zero_point_term(Nest& nest, DType input, const WordMethod& method, int64_t weights_bytes,
                     const Expr& column);

}  // namespace nncc
