#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

/// Where a tensor lies: the element at coordinates c is number `offset_of(c, strides) - origin`.
struct Placement {
  Region region;
  Layout layout;
  Expr origin = 0;
};

/// Turns the expressions of one stage of a workload into Halide expressions within a nest.
class Emitter {
 public:
  /// For the last stage of a workload whose earlier stages, if any, it does not read.
  Emitter(Nest& nest, const Workload& workload);
  /// `stages` says where each stage of the workload is.
  Emitter(Nest& nest, const Workload& workload, int64_t stage, std::vector<Placement> stages);

  /// `coordinates` has one entry for each axis that `root` uses.
  Expr emit(const te::Expr& root, const Exprs& coordinates, const Expr& reduced = {}) const;
  /// Stores the stage's value, given the result of its reduction. See Nest::store.
  Halide::Stage store(const Halide::RDom& loops, int unrolled, const Exprs& coordinates,
                      const Expr& reduced) const;

 private:
  Expr emit_load(const te::Node& node, const Exprs& args) const;

  Nest& nest_;
  const Workload& workload_;
  int64_t stage_index_;
  std::vector<Placement> stages_;
};

}  // namespace nncc
