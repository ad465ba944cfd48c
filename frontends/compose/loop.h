#pragma once

#include <functional>
#include "compiler/ir/builder.h"

namespace nncc::compose {

/// A loop as a model states it. Its functions are called several times, until it is known what
/// changes from one iteration to the next.
struct Loop {
  /// The most iterations, if the model says.
  std::optional<Formula> count;
  Values initial;
  /// Gives the next carried values, and then values to stack.
  std::function<Values(const Formula& iteration, const Values& carried)> body;
  /// Optional. It is asked before each iteration, and gives a bool.
  std::function<Value(const Formula& iteration, const Values& carried)> continues;
  /// Optional. It replaces an initial value whose type or rank turns out not to be that of `next`.
  std::function<Value(Value initial, const TensorType& next)> settle;
};

/// The last carried values, and then the stacks, with a row for each iteration that ran. The node's
/// limit bounds the iterations, and is needed where a size would otherwise have no bound.
Values loop(Builder& builder, const Loop& loop);

/// One position of an axis, which is dropped.
Value row_of(Builder& builder, Value x, int64_t axis, const Formula& position);

}  // namespace nncc::compose
