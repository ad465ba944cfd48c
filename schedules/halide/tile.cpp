#include "schedules/halide/tile.h"

#include "support/error.h"

namespace nncc {

using Halide::Expr;

Tile::Tile(const std::string& name, std::vector<Axis> axes, std::vector<Halide::Var> position)
    : func_(name), axes_(std::move(axes)), position_(std::move(position)) {}

std::vector<Halide::Var> Tile::vars() const {
  std::vector<Halide::Var> all;
  for (const Axis& axis : axes_) all.push_back(axis.var);
  all.insert(all.end(), position_.begin(), position_.end());
  return all;
}

void Tile::schedule_axes(Halide::Stage stage) const {
  stage.never_partition_all();
  for (const auto& [var, size, loop] : axes_) {
    // Halide refuses a vector of one lane.
    if (loop == Loop::Vectorized && size > 1) stage.vectorize(var);
    if (loop == Loop::Unrolled) stage.unroll(var);
  }
}

void Tile::define(const Expr& value) { func_(vars()) = value; }

Expr Tile::own() const { return func_(vars()); }

Halide::Stage Tile::update(const Halide::RDom& loops, const Expr& value) {
  func_(vars()) = value;
  Position order;
  for (const Axis& axis : axes_) order.emplace_back(axis.var);
  for (int i = 0; i < loops.dimensions(); ++i) order.emplace_back(loops[i]);
  order.insert(order.end(), position_.begin(), position_.end());
  Halide::Stage stage = func_.update(func_.num_update_definitions() - 1);
  schedule_axes(stage.reorder(order));
  return stage;
}

Expr Tile::at(std::vector<Expr> within, const Position& position) const {
  ensure(within.size() == axes_.size() && position.size() == position_.size(),
         "a tile is read with the wrong number of coordinates");
  for (const Halide::VarOrRVar& loop : position)
    within.push_back(loop.is_rvar ? Expr(loop.rvar) : Expr(loop.var));
  return func_(within);
}

Expr Tile::at_own(const Position& position) const {
  std::vector<Expr> within;
  for (const Axis& axis : axes_) within.emplace_back(axis.var);
  return at(within, position);
}

void Tile::compute_at(const Halide::Func& reader, const Halide::RVar& loop,
                      Halide::MemoryType memory) {
  func_.compute_at(reader, loop).store_in(memory);
  schedule_axes(func_);
  // Halide would infer these from the reader, whose conditions can make them open.
  for (const Axis& axis : axes_) func_.bound(axis.var, 0, static_cast<int>(axis.size));
  for (const Halide::Var& var : position_) func_.bound_extent(var, 1);
}

}  // namespace nncc
