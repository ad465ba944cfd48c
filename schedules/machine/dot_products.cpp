#include "schedules/machine/dot_products.h"

namespace nncc::dot {
namespace {

namespace hi = Halide::Internal;
using Halide::Int;
using Halide::UInt;

Expr widened(const Expr& x) { return hi::Cast::make(x.type().widen(), x); }

Expr add_neighbours(const Expr& x, int count,
                    hi::VectorReduce::Operator op = hi::VectorReduce::Add) {
  return hi::VectorReduce::make(op, x, x.type().lanes() / count);
}

/// Winograd's products may wrap around, which Halide allows only unsigned types.
Expr add_wrapping(const Expr& a, const Expr& b) {
  const Halide::Type bits = UInt(32, a.type().lanes());
  return reinterpret(a.type(), reinterpret(bits, a) + reinterpret(bits, b));
}

Expr pair_products(const Expr& a, const Expr& b) { return add_neighbours(widening_mul(a, b), 2); }

Expr unsigned_products(const Expr& left, const Expr& right) {
  return widening_mul(parts_of(left, UInt(8)), parts_of(right, Int(8)));
}

Expr signed_products(const Expr& left, const Expr& right) {
  return widening_mul(parts_of(right, Int(8)), parts_of(left, Int(8)));
}

}  // namespace

Expr parts_of(const Expr& words, Halide::Type part) {
  const int lanes = words.type().lanes() * words.type().bits() / part.bits();
  return hi::Reinterpret::make(part.with_lanes(lanes), words);
}

Expr pairs(const Expr& sums, Rows left, const Expr& right) {
  return add_wrapping(sums, pair_products(parts_of(left[0], Int(16)), parts_of(right, Int(16))));
}

Expr narrow_pairs(const Expr& sums, Rows left, const Expr& right) {
  return add_wrapping(sums,
                      pair_products(parts_of(left[0], Int(16)), widened(parts_of(right, Int(8)))));
}

Expr unsigned_quads(const Expr& sums, Rows left, const Expr& right) {
  return sums + add_neighbours(widened(unsigned_products(left[0], right)), 4);
}

Expr small_quads(const Expr& sums, Rows left, const Expr& right) {
  const Expr halves =
      add_neighbours(unsigned_products(left[0], right), 2, hi::VectorReduce::SaturatingAdd);
  return sums + pair_products(halves, hi::make_one(halves.type()));
}

Expr signed_quads(const Expr& sums, Rows left, const Expr& right) {
  return sums + add_neighbours(widened(signed_products(left[0], right)), 4);
}

Expr symmetric_quads(const Expr& sums, Rows left, const Expr& right) {
  return sums + add_neighbours(widened(add_neighbours(signed_products(left[0], right), 2)), 2);
}

}  // namespace nncc::dot
