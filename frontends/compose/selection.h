#pragma once

#include "compiler/ir/builder.h"

/// Operators that work with the positions of elements. Axes are normalized.
namespace nncc::compose {

/// 0, 1, ... along `axis` of a tensor of `rank` whose other sizes are 1.
Value positions(Builder& builder, const Dim& size, int64_t axis, int64_t rank,
                DType dtype = DType::Int32);

/// As int32, after the check that Builder::gather makes for an axis of `size`.
Value checked_indices(Builder& builder, Value indices, const Dim& size);

/// `indices`, for operators that count none from the end: a negative one fails the run.
Value not_negative(Builder& builder, Value indices, const Dim& size);

/// Where the Min or Max lies, as int32, with `axis` kept. As in NumPy, a NaN counts as the extreme.
Value position_of_extreme(Builder& builder, Value x, ScalarOp extreme, int64_t axis,
                          bool takes_last);

/// In the narrowest type that irregular operators take. uint64 keeps its bits, but not its order.
Value widen_for_irregular(Builder& builder, Value x);
/// The same with the order kept instead.
Value sort_keys(Builder& builder, Value x);

/// op::TopK along the last axis.
Value positions_of_largest(Builder& builder, Value x, const Dim& count, bool is_sorted);

/// The first `batch_axes` of `data` and `indices` go together.
Value gather_batched(Builder& builder, Value data, Value indices, int64_t axis, int64_t batch_axes);

/// Each index replaces its own coordinate on `axis`. This gives the checked int32 numbers of those
/// elements, in a tensor of `sizes`.
Value element_numbers(Builder& builder, const Shape& sizes, Value indices, int64_t axis);
Value gather_elements(Builder& builder, Value data, Value indices, int64_t axis);

/// The last axis of `indices` holds coordinates on the first axes of `data`.
Value gather_points(Builder& builder, Value data, Value indices);

/// `data` with those axes as one, and the points as checked int32 indices into it.
struct FlatPoints {
  Value data;
  Value rows;
};
FlatPoints flatten_points(Builder& builder, Value data, Value indices);
/// The same with no check: a point that lies outside, as a negative one does, gets the row -1.
FlatPoints flatten_any_points(Builder& builder, Value data, Value indices);

/// Reverses the start of each sequence in a batch.
Value reverse_sequences(Builder& builder, Value x, Value lengths, int64_t batch_axis,
                        int64_t time_axis);

/// Running sums or products. An exclusive one leaves out each element itself.
Value scan(Builder& builder, Value x, ScalarOp combine, int64_t axis, bool is_exclusive,
           bool is_reversed);

/// The same for any associative operation.
using Combiner = std::function<Value(Value, Value)>;
Value scan(Builder& builder, Value x, const Combiner& combine, double identity, int64_t axis,
           bool is_exclusive, bool is_reversed);

}  // namespace nncc::compose
