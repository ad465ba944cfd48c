#pragma once

#include <Halide.h>

#include <span>

/// The emitters of the multiply units. Most are plain arithmetic on vectors, in the form for which
/// Halide has the instruction, and so are right on any CPU.
namespace nncc::dot {

using Halide::Expr;
using Rows = std::span<const Expr>;

/// Two int16 by two int16, and by two int8. The sums may wrap around.
Expr pairs(const Expr& sums, Rows left, const Expr& right);
Expr narrow_pairs(const Expr& sums, Rows left, const Expr& right);

/// Four uint8 by four int8. The second saturates each two products to int16.
Expr unsigned_quads(const Expr& sums, Rows left, const Expr& right);
Expr small_quads(const Expr& sums, Rows left, const Expr& right);

/// Four int8 by four int8. The second adds each two products in int16.
Expr signed_quads(const Expr& sums, Rows left, const Expr& right);
Expr symmetric_quads(const Expr& sums, Rows left, const Expr& right);

/// For one that gives a vector like its first operand, and that Halide has no pattern for.
Expr call_intrinsic(std::string_view name, const std::vector<Expr>& operands);
/// `count` lanes from `first` on. The last lane stands in for those that `x` lacks.
Expr lanes_of(const Expr& x, int first, int count);

/// Eight int8 by eight int8, for two rows. Only Arm's i8mm can run it.
Expr signed_octets(const Expr& sums, Rows left, const Expr& right);

/// Of int32. Winograd's sums may wrap around, which Halide allows only unsigned types.
Expr add_wrapping(const Expr& a, const Expr& b);

/// The same bits as a vector of `part`.
Expr parts_of(const Expr& words, Halide::Type part);

}  // namespace nncc::dot
