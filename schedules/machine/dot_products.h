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

/// Four int8 by four uint8. The second widens them to int16 first.
Expr code_quads(const Expr& sums, Rows left, const Expr& right);
Expr widened_code_quads(const Expr& sums, Rows left, const Expr& right);

/// The same for codes below 128, whose pairs of products fit an int16.
Expr short_code_quads(const Expr& sums, Rows left, const Expr& right);

/// Four int8, of which none is -128, by four int8. The weights hand their signs to the others.
Expr quads_by_signs(const Expr& sums, Rows left, const Expr& right);

/// Four int8 by codes below 16, into partial sums of int16: two in each lane of an int32, or four
/// in an int64. The last two then add those of a lane to its sum.
Expr nibbles_into_pairs(const Expr& partial, Rows left, const Expr& right);
Expr nibbles_into_quads(const Expr& partial, Rows left, const Expr& right);
Expr add_pairs(const Expr& sums, Rows left, const Expr& partial);
Expr add_quads(const Expr& sums, Rows left, const Expr& partial);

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
