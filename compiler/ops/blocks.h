#pragma once

#include <numeric>

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

/// Float32 [rows, depth] times weights of `(code - zero) * scale`, which are quantized in blocks
/// along the depth. The other operands are:
/// - The codes, as uint8 [depth / codes_per_byte(), columns], with the first in the lowest bits.
/// - The scales [blocks, columns], as floats of 16 or 32 bits.
/// - The zero points, as uint8 or float32, of that shape or [1, 1].
struct BlockMatMul {
  static constexpr std::string_view kName = "block_matmul";
  /// The size of a block is a multiple of this.
  static constexpr int64_t kBlockUnit = 16;
  /// A group that is smaller than this is rounded as if it were that large, to divide by it.
  static constexpr float kLeastMagnitude = 1e-30F;

  /// 2, 4, 7 or 8. The eighth bit beside a code of seven is 0.
  int64_t bits = 4;
  /// Each group of the input is first rounded to multiples of its largest magnitude over 127.
  bool rounds_input = false;

  static void fields(auto& self, auto&& visit) {
    visit("bits", self.bits);
    visit("rounds_input", self.rounds_input);
  }
  int64_t codes_per_byte() const { return 8 / bits; }
  /// The neighbours along the depth that are rounded together. They lie in one block.
  static int64_t group_in(int64_t block) { return std::gcd(block, 2 * kBlockUnit); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
