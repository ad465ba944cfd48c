#pragma once

#include <Halide.h>

#include <vector>

namespace nncc {

/// A small array that is computed anew in each iteration of a loop, in registers or on the stack.
/// Nothing else is kept there. Its sizes are plain numbers, and what tells one tile from the next
/// can only be variables of loops, so a tile of unknown size cannot be expressed.
class Tile {
 public:
  enum class Loop : uint8_t { Vectorized, Unrolled, Serial };

  struct Axis {
    Halide::Var var;
    int64_t size = 1;
    Loop loop = Loop::Unrolled;
  };

  using Position = std::vector<Halide::VarOrRVar>;

  /// `axes` are innermost first. Expressions for the elements may use their variables, and those of
  /// `position`, which stand for the loops around the tile.
  Tile(const std::string& name, std::vector<Axis> axes, std::vector<Halide::Var> position);

  const std::vector<Axis>& axes() const { return axes_; }
  const std::vector<Halide::Var>& position() const { return position_; }

  void define(const Halide::Expr& value);
  /// Within an update, the element that it is changing.
  Halide::Expr own() const;
  /// Sets all elements to `value` in each iteration of `loops`.
  Halide::Stage update(const Halide::RDom& loops, const Halide::Expr& value);
  /// An element of the tile that the reader's loops `position` are at.
  Halide::Expr at(std::vector<Halide::Expr> within, const Position& position) const;
  /// The same for a reader that has the same axes: the element that matches its own.
  Halide::Expr at_own(const Position& position) const;

  /// `loop` must be the innermost of those that `reader` gives as the position. A tile that is
  /// computed nowhere is inlined.
  void compute_at(const Halide::Func& reader, const Halide::RVar& loop,
                  Halide::MemoryType memory = Halide::MemoryType::Register);
  void compute_at(const Tile& reader, const Halide::RVar& loop) { compute_at(reader.func_, loop); }

 private:
  std::vector<Halide::Var> vars() const;
  void schedule_axes(Halide::Stage stage) const;

  Halide::Func func_;
  std::vector<Axis> axes_;
  std::vector<Halide::Var> position_;
};

}  // namespace nncc
