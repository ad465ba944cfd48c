#pragma once

#include "compiler/ir/builder.h"

/// Copies of `data` with some elements updated, in order.
namespace nncc::compose {

using irregular::Update;

/// `rows` are int32, and number the first axis of `data`; one that is out of range is left out.
/// `updates` has the shape of `rows`, then the other axes of `data`.
Value scatter_rows(Builder& builder, Value data, Value rows, Value updates, Update update);

/// Replaces one row, whose number is checked and must not be negative.
Value with_row(Builder& builder, Value data, Value index, Value row);
/// The inverse of gather_points.
Value scatter_points(Builder& builder, Value data, Value indices, Value updates, Update update);

/// The inverse of gather_elements.
Value scatter_elements(Builder& builder, Value data, Value indices, Value updates, int64_t axis,
                       Update update);

/// Writes `block` at the vector `starts`, which is moved as far as the block needs to fit.
Value overwrite_block(Builder& builder, Value data, Value block, Value starts);

}  // namespace nncc::compose
