#pragma once

#include <string_view>

/// Calls that steps leave in their bitcode, for nncc's own LLVM to replace.
namespace nncc {

/// Halide cannot call LLVM's intrinsics, so a step calls their names with this in place of "llvm.".
/// Such a call gives an int, and first takes that of the call before it, which keeps their order.
/// Each pointer is followed by an offset in bytes.
constexpr std::string_view kIntrinsicPrefix = "nncc_intrinsic.";

/// The same for an intrinsic on vectors, which Halide cannot pass to any function. The call takes
/// the address of a struct of the operands, and gives it back with the result in place of the
/// first. The struct is then optimized away.
constexpr std::string_view kVectorIntrinsicPrefix = "nncc_vector_intrinsic.";

/// A function that gives 0. A product whose bits are XORed with it is no operand of any sum, until
/// the FMAs have been formed and the calls are removed.
constexpr std::string_view kHiddenZero = "nncc_hidden_zero";

}  // namespace nncc
