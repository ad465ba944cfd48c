#pragma once

#include "compiler/ir/builder.h"

/// Between tensors of integers and the sizes that they stand for.
namespace nncc::compose {

/// The elements of a small tensor. Those that the data decide must lie within the node's limit,
/// or else within bounds that the graph gives them. The result is empty if there are neither.
std::optional<Formulas> sizes_in(Builder& builder, Value x);
/// The same, where those that the data decide are moved into a range, and so need no limit.
Formulas clamped_integers(Builder& builder, Value x, int64_t lowest, int64_t highest);
/// A count that the data decide. It is at most `highest`, and within the node's limit.
Dim measure_count(Builder& builder, Value count, int64_t highest);
/// From `start` up to `end`, which is left out. Empty where sizes_in would be.
std::optional<Value> range(Builder& builder, Value start, Value end, Value step);

}  // namespace nncc::compose
