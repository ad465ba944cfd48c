#include "schedules/parts/zero_point.h"

#include "schedules/halide/scalar.h"

namespace nncc {

Expr load_zero_point(Nest& nest, DType input) { return nest.load(Region::of_operand(2), input, 0); }

Expr convert_integer(Nest& nest, DType from, DType to, const Expr& element) {
  if (from == to) return element;
  if (is_byte(to))
    return reinterpret(halide_type(to),
                       Halide::reinterpret<uint8_t>(element) ^ Expr(uint8_t{0x80}));
  return Halide::cast<int16_t>(element) - Halide::cast<int16_t>(load_zero_point(nest, from));
}

}  // namespace nncc
