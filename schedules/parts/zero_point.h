#pragma once

#include "schedules/halide/nest.h"

/// The input of an integer product, which comes with its zero point as operand 2.
namespace nncc {

Expr load_zero_point(Nest& nest, DType input);

/// To int16 an element loses its zero point, and to the other type of 8 bits it moves by 128.
Expr convert_integer(Nest& nest, DType from, DType to, const Expr& element);

}  // namespace nncc
