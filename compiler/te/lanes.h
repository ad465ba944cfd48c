#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "compiler/te/expr.h"

namespace nncc::te {

/// The evaluator's register: a node's value at many coordinates, or one value that holds for all.
/// Floats of every width are kept in `reals`, and all else in `integers`.
struct Lanes {
  static constexpr int64_t kCapacity = 256;

  bool varies = false;
  std::array<double, kCapacity> reals{};
  std::array<int64_t, kCapacity> integers{};

  double real(int64_t lane) const { return reals[varies ? lane : 0]; }
  int64_t integer(int64_t lane) const { return integers[varies ? lane : 0]; }
};

/// Computes the first `count` lanes of `op` on operands of type `dtype`, at full width.
void apply_to_lanes(ScalarOp op, DType dtype, std::span<const Lanes* const> args, Lanes& result,
                    int64_t count);

void cast_lanes(DType from, DType to, const Lanes& arg, Lanes& result, int64_t count);

/// Rounds or wraps full-width results to what `dtype` can hold.
void narrow_lanes(DType dtype, Lanes& lanes, int64_t count);

}  // namespace nncc::te
