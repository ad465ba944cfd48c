#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/te/expr.h"

namespace nncc::te {

/// Combines `term` over every point of `extents`, with Add, Multiply, Min or Max.
struct Reduction {
  ScalarOp combine = ScalarOp::Add;
  Shape extents;
  Expr term;
  /// False if it is all the same whether a Min or Max passes a NaN on.
  bool keeps_nan = true;

  /// The result over no terms.
  Expr identity() const;
};

/// A tensor whose elements are `value`, which may use the result of `reduction`.
struct Stage {
  Shape sizes;
  Expr value;
  std::optional<Reduction> reduction;

  DType dtype() const { return value->dtype; }
  int64_t rank() const { return std::ssize(sizes); }
  /// The extent of every axis: the stage's own, then its reduction's.
  Shape extents() const;
  /// The nodes of the reduction's term, then those of the value.
  Exprs nodes() const;
};

/// The one definition of what an operator or a kernel computes. Its result is its last stage.
struct Computation {
  std::vector<Stage> stages;
  /// The number of leading axes that all stages share, and at whose own coordinates alone each
  /// stage reads the earlier ones.
  int64_t independent_axes = 0;

  /// Appends a stage and returns how later ones read it.
  Source add(Stage stage);
  const Stage& result() const { return stages.back(); }
};

inline Computation single_stage(Stage stage) { return {{std::move(stage)}}; }

/// Arithmetic on tensor values by the definition, whatever algorithm a schedule uses, at typical
/// sizes.
double count_operations(const Computation& computation);

/// Exact and complete: computations with the same text are the same.
std::string to_string(const Computation& computation);

}  // namespace nncc::te
