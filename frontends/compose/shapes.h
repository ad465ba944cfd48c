#pragma once

#include "compiler/ir/builder.h"

/// Rearrangements that several frontends have. Axes are normalized unless it says otherwise.
namespace nncc::compose {

/// Axes that may count from the end, as distinct axes in [0, rank).
Ints normalize_axes(Ints axes, int64_t rank);

/// A size that is negative fails the run.
Shape checked_sizes(Builder& builder, const Formulas& sizes);
/// One of `sizes` may be -1, for whatever is left.
Value reshape_inferring(Builder& builder, Value x, Formulas sizes);
/// Drops `axes`, which must have size 1.
Value drop_axes(Builder& builder, Value x, const Ints& axes);
/// The same, but no axes means all that have size 1. They may count from the end.
Value squeeze(Builder& builder, Value x, const Ints& axes);
/// `axes` are those of the result, and may count from the end.
Value insert_axes(Builder& builder, Value x, const Ints& axes);
Value merge_leading_axes(Builder& builder, Value x, int64_t count);
Value move_axis(Builder& builder, Value x, int64_t from, int64_t to);
Value swap_last_axes(Builder& builder, Value x);
Value reverse(Builder& builder, Value x, int64_t axis);
/// As a slice in Python, where an absent bound is the whole way.
Value slice_between(Builder& builder, Value x, int64_t axis, const std::optional<Formula>& begin,
                    const std::optional<Formula>& end, int64_t step);
Value tile(Builder& builder, Value x, const Formulas& repeats);
Values split(Builder& builder, Value x, int64_t axis, const Formulas& lengths);

/// The graph IR has channels last, where some frameworks have them second.
Value to_channels_last(Builder& builder, Value x);
Value to_channels_first(Builder& builder, Value x);

}  // namespace nncc::compose
