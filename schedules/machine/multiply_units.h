#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "schedules/machine/cpu_model.h"

namespace Halide {  // NOLINT(readability-identifier-naming)
struct Expr;
}

namespace nncc {

/// One way in which a CPU multiplies and adds. The product template takes any of them.
///
/// Neighbours along the depth of a product are taken together as a *word*, so a template sees
/// shallower matrices of words. A vector of the right matrix has a word for each of its columns.
struct MultiplyUnit {
  /// What one instruction multiplies: rows by depth times depth by columns.
  struct Shape {
    int64_t rows = 1;
    /// 0 for as many as fill a vector.
    int64_t columns = 0;
    int64_t depth = 1;
  };

  enum class Registers : uint8_t {
    /// A lane is a column. With several rows, it is a wider integer that holds all their sums.
    Vectors,
    /// Square tiles of words, which only whole loads and stores can reach.
    Tiles,
  };

  struct Costs {
    /// Against the CPU's float FMAs, or else against its widening multiplies of integers.
    double rate = 1;
    bool widens_integers = false;
    /// None if it is theirs.
    std::optional<double> latency;
    /// Vector registers that hold neither sums nor operands. The spare ones stay that few where a
    /// vector is several registers.
    int64_t spare_registers = 1;
    int64_t reserved_registers = 0;
    /// False where LLVM would load for all unrolled steps at once, and spill.
    bool unrolls = true;
  };

  /// Gives `sums` plus the products of whole vectors. `left` has one word for each row, or its
  /// parts, each in all its lanes.
  using Emitter = Halide::Expr (*)(const Halide::Expr& sums, std::span<const Halide::Expr> left,
                                   const Halide::Expr& right);

  /// For tiles, the name of LLVM's intrinsic.
  std::string_view instruction;
  /// The name of the template in schedules and logs. The rows of a family take the same choices.
  std::string_view family;
  /// An architecture, and features of it.
  std::array<std::string_view, 2> needs;
  /// A feature that nothing else uses. Only a library with this unit asks the CPU for it, and no
  /// CPU without it can run the unit's code.
  std::string_view own_feature;

  /// The input as it is multiplied. As int16 it has lost its zero point; as bytes it has not.
  DType left = DType::Float32;
  /// The type of the model's weights, if it takes only one.
  std::optional<DType> weights;
  /// The type in which they are packed, if it is wider.
  std::optional<DType> widened_weights;
  /// With larger weights, its partial sums could overflow.
  int64_t weight_magnitude = INT16_MAX;
  DType sum = DType::Float32;

  Shape shape;
  Registers registers = Registers::Vectors;
  /// If above 1, one load brings that many words of a left row, and each step picks its own.
  int64_t picked_words = 1;
  /// A word of a left row is loaded in this many parts, each of which takes a shuffle to spread.
  int64_t left_parts = 1;
  Costs costs;
  /// Null if a plain multiply and add of each lane will do.
  Emitter emit = nullptr;
  /// If set, `emit` adds to partial sums of int16, which fill lanes of the type `partial` and have
  /// room for eight words. This takes them as `right`, with no `left`, and adds them to `sums`.
  Emitter add_partial = nullptr;
  DType partial = DType::Int32;

  /// How many elements make a word.
  int64_t word_depth() const {
    return registers == Registers::Tiles ? shape.depth / shape.columns : shape.depth;
  }
  bool runs_on(const CpuModel& cpu) const;
};

/// That of the templates "matmul" and "direct_conv".
constexpr std::string_view kFloatFamily = "floats";
/// For weights that are codes in blocks, and so never negative, against an input of int8.
constexpr std::string_view kBlockFamily = "dot_blocks";

/// The best of that family for codes up to `largest`. Some take two rows, and need their words put
/// together first.
const MultiplyUnit& block_unit(const CpuModel& cpu, int64_t largest, bool may_take_two_rows);

/// Of the rows of a family that suit a CPU and a product, the first is the fastest.
std::span<const MultiplyUnit> multiply_units();

/// For terms of float32 or float16. Every CPU has one, though for float16 it may be that of
/// float32.
const MultiplyUnit& float_unit(const CpuModel& cpu, DType terms = DType::Float32);
/// The fastest one for four bytes by four, which may want small weights. Null if there is none.
const MultiplyUnit* byte_unit(const CpuModel& cpu);
/// The one for pairs of int16, or null.
const MultiplyUnit* pair_unit(const CpuModel& cpu);
/// The fastest for int16 by int16: that one, or else one for single ones.
const MultiplyUnit& short_unit(const CpuModel& cpu);

}  // namespace nncc
