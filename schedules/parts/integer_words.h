#pragma once

#include "schedules/parts/contraction.h"

/// The operands of a product of 8-bit integers, as the words of a multiply unit.
namespace nncc {

/// Channels are padded to whole words at their end, and so not within groups.
bool has_words_of(const Workload& workload, int64_t group);

/// A workload with operands of words, and its matrices.
struct WordProduct {
  Workload workload;
  Contraction contraction;
};

/// `left` is the type in which the input is multiplied.
WordProduct to_words(const Workload& workload, DType left, const packing::Words& right,
                     const CpuModel& cpu);

/// The sum of (x - zero) * w is that of x * w, less zero times the sum of the column's weights.
/// These are packed as int32 after the weights, and that term is made from them.
Expr zero_point_term(Nest& nest, DType input, DType multiplied_as, int64_t weights_bytes,
                     const Expr& column);

}  // namespace nncc
