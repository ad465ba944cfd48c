#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

/// The bytes from one row of a frame's plane to the next. `padding` holds what the caller adds to
/// a row, and the plane is [frames, rows, columns, bytes].
inline Expr load_row_stride(Nest& nest, const Region& padding, const Shape& plane) {
  // The runtime has checked this bound, which Halide has to know.
  const Dim dense_bytes = plane[2] * plane[3];
  const Formula most_padding = INT32_MAX / (plane[0] * plane[1]).highest() - dense_bytes;
  return number(dense_bytes) + clamp(nest.load(padding, DType::Int32, 0), 0, number(most_padding));
}

}  // namespace nncc
