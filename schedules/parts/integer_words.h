#pragma once

#include "schedules/parts/contraction.h"

/// The operands of a product of 8-bit integers, as the words of a multiply unit.
namespace nncc {

struct WordMethod {
  /// How many integers make a word.
  int64_t group;
  /// As they are multiplied.
  DType left;
  DType right;

  DType word_of(DType part) const {
    return group == 1 ? part : signed_integer_of(group * byte_size(part));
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
Expr zero_point_term(Nest& nest, DType input, DType multiplied_as, int64_t weights_bytes,
                     const Expr& column);

}  // namespace nncc
