#include "schedules/machine/dot_products.h"
#include "schedules/markers.h"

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

Expr pair_products(const Expr& a, const Expr& b) { return add_neighbours(widening_mul(a, b), 2); }

Expr unsigned_products(const Expr& left, const Expr& right) {
  return widening_mul(parts_of(left, UInt(8)), parts_of(right, Int(8)));
}

Expr signed_products(const Expr& left, const Expr& right) {
  return widening_mul(parts_of(right, Int(8)), parts_of(left, Int(8)));
}

}  // namespace

Expr call_intrinsic(std::string_view name, const std::vector<Expr>& operands) {
  const Halide::Type type = operands[0].type();
  const Expr record =
      hi::Call::make(Halide::Handle(), hi::Call::make_struct, operands, hi::Call::Intrinsic);
  const std::string address = hi::unique_name("result");
  return hi::Let::make(
      address,
      hi::Call::make(Halide::Handle(), std::string(kVectorIntrinsicPrefix).append(name), {record},
                     hi::Call::Extern),
      hi::Load::make(type, address, hi::Ramp::make(0, 1, type.lanes()), {}, {},
                     hi::const_true(type.lanes()), {}));
}

Expr lanes_of(const Expr& x, int first, int count) {
  std::vector<int> picks;
  for (int lane = first; lane < first + count; ++lane)
    picks.push_back(std::min(lane, x.type().lanes() - 1));
  return hi::Shuffle::make({x}, picks);
}

Expr parts_of(const Expr& words, Halide::Type part) {
  const int lanes = words.type().lanes() * words.type().bits() / part.bits();
  return hi::Reinterpret::make(part.with_lanes(lanes), words);
}

Expr add_wrapping(const Expr& a, const Expr& b) {
  const Halide::Type bits = UInt(32, a.type().lanes());
  return reinterpret(a.type(), reinterpret(bits, a) + reinterpret(bits, b));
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
  // The first halves of all words are multiplied, and the second ones are multiplied and added.
  const int lanes = sums.type().lanes();
  const auto products = [&](int half) {
    const Expr weights = hi::Shuffle::make_slice(parts_of(right, Int(16)), half, 2, lanes);
    return signed_products(left[half], weights);
  };
  return sums + add_neighbours(widened(products(0) + products(1)), 2);
}

Expr code_quads(const Expr& sums, Rows left, const Expr& right) {
  return sums + add_neighbours(widened(unsigned_products(right, left[0])), 4);
}

Expr widened_code_quads(const Expr& sums, Rows left, const Expr& right) {
  const Expr input = parts_of(left[0], Int(16));
  const Expr codes = parts_of(right, UInt(16));
  const auto as_signed = [&](const Expr& x) { return reinterpret(input.type(), x); };
  const Expr low_input = as_signed(parts_of(left[0], UInt(16)) << 8) >> 8;
  return sums + pair_products(low_input, as_signed(codes & UINT8_MAX)) +
         pair_products(input >> 8, as_signed(codes >> 8));
}

Expr short_code_quads(const Expr& sums, Rows left, const Expr& right) {
  return small_quads(sums, std::array{right}, left[0]);
}

Expr quads_by_signs(const Expr& sums, Rows left, const Expr& right) {
  const Expr input = parts_of(left[0], Int(8));
  const Expr weights = parts_of(right, Int(8));
  const int lanes = input.type().lanes();
  const Expr turned =
      lanes == 16 || lanes == 32
          ? call_intrinsic(lanes == 16 ? "x86.ssse3.psign.b.128" : "x86.avx2.psign.b",
                           {input, weights})
          : select(weights < 0, -input, input);
  return small_quads(sums, std::array{Halide::abs(weights)}, turned);
}

Expr nibbles_into_pairs(const Expr& partial, Rows left, const Expr& right) {
  const Expr pairs =
      add_neighbours(unsigned_products(right, left[0]), 2, hi::VectorReduce::SaturatingAdd);
  return parts_of(parts_of(partial, Int(16)) + pairs, Int(32));
}

Expr nibbles_into_quads(const Expr& partial, Rows left, const Expr& right) {
  return parts_of(parts_of(partial, Int(16)) + signed_products(left[0], right), Int(64));
}

Expr add_pairs(const Expr& sums, Rows, const Expr& partial) {
  const Expr halves = parts_of(partial, Int(16));
  return sums + pair_products(halves, hi::make_one(halves.type()));
}

Expr add_quads(const Expr& sums, Rows, const Expr& partial) {
  return sums + add_neighbours(widened(add_neighbours(parts_of(partial, Int(16)), 2)), 2);
}

Expr signed_octets(const Expr& sums, Rows left, const Expr& right) {
  constexpr int kColumns = 2;
  const Expr rows = hi::Shuffle::make_concat({lanes_of(left[0], 0, 1), lanes_of(left[1], 0, 1)});
  std::vector<Expr> registers;
  for (int first = 0; first < sums.type().lanes(); first += kColumns) {
    // With the weights as its left matrix, the sums of a column are neighbours.
    const Expr added =
        call_intrinsic("aarch64.neon.smmla", {parts_of(lanes_of(sums, first, kColumns), Int(32)),
                                              parts_of(lanes_of(right, first, kColumns), Int(8)),
                                              parts_of(rows, Int(8))});
    registers.push_back(parts_of(added, Int(64)));
  }
  return lanes_of(hi::Shuffle::make_concat(registers), 0, sums.type().lanes());
}

}  // namespace nncc::dot
