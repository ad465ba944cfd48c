#pragma once

#include <functional>
#include "compiler/ir/builder.h"

/// Recurrent layers. A state or a gate is [batch, units].
namespace nncc::compose {

using Activation = std::function<Value(Value)>;

struct Recurrence {
  /// [time, batch, ...]: usually the products of the inputs, which need no loop.
  Value steps;
  Values initial;
  /// Of each sequence. Beyond it the state stays, and what is emitted is 0.
  std::optional<Value> lengths;
  bool is_reversed = false;
};

/// `cell` gives the next state, and then values to emit. The result is the last state, and then
/// those over time.
Values recur(Builder& builder, const Recurrence& recurrence,
             const std::function<Values(Value step, const Values& state)>& cell);

/// `x` in `count` equal parts along its last axis.
Values split_gates(Builder& builder, Value x, int64_t count);

struct LstmGate {
  /// Its products and its bias.
  Value sum;
  /// Of the input and the forget gate one may have none, and is then 1 less the other.
  Activation activation;
  /// Weights for the cell state.
  std::optional<Value> peephole;
};

struct Lstm {
  LstmGate input;
  LstmGate forget;
  LstmGate candidate;
  LstmGate output;
  /// Of the cell state.
  Activation squash;
  /// None if it is not positive.
  double cell_clip = 0;
};

struct LstmStep {
  Value input;
  Value forget;
  Value candidate;
  Value output;
  Value cell;
  Value squashed;
  Value hidden;
};

LstmStep step_lstm(Builder& builder, const Lstm& lstm, Value cell);

/// The next state of a GRU.
Value blend(Builder& builder, Value update, Value state, Value candidate);

}  // namespace nncc::compose
