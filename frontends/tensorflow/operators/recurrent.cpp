// TensorFlow's fused cells. Its other recurrent layers are loops of plain operators.
#include "frontends/compose/recurrence.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// The weights of a cell have the rows for its input, and then those for its state.
struct Products {
  Value of_input;
  Value state_weights;

  Products(Builder& builder, Value x, Value weights, Value bias) {
    require(builder.rank(x) >= 2 && builder.rank(weights) == 2, "its operands are no matrices");
    const Dim features = builder.shape(x).back();
    const Values parts =
        compose::split(builder, weights, 0, {features, builder.shape(weights)[0] - features});
    of_input = builder.apply(Add, {builder.matmul(x, parts[0]), bias});
    state_weights = parts[1];
  }
};

Value plus_product(Builder& builder, Value sum, Value state, Value weights) {
  return builder.apply(Add, {builder.matmul(state, weights), sum});
}

/// The operator's seven outputs. The peepholes are its inputs from `first_peephole` on.
Values step_lstm(Node& node, Value sums, Value cell, size_t first_peephole,
                 bool is_second_version) {
  Builder& builder = node.builder();
  const auto sigmoid = [&](Value x) { return builder.apply(Sigmoid, {x}); };
  const auto tanh = [&](Value x) { return builder.apply(Tanh, {x}); };
  const auto peephole = [&](size_t index) {
    return node.flag("use_peephole") ? std::optional(node.input(first_peephole + index))
                                     : std::nullopt;
  };
  Values gates = compose::split_gates(builder, sums, 4);
  if (is_second_version) std::swap(gates[1], gates[2]);
  const Value forget =
      builder.apply(Add, gates[2], node.real("forget_bias", is_second_version ? 0 : 1));
  const compose::LstmStep step =
      compose::step_lstm(builder,
                         {.input = {gates[0], sigmoid, peephole(0)},
                          .forget = {forget, sigmoid, peephole(1)},
                          .candidate = {gates[1], tanh},
                          .output = {gates[3], sigmoid, peephole(2)},
                          .squash = tanh,
                          .cell_clip = node.real("cell_clip", is_second_version ? 0 : 3)},
                         cell);
  return {step.input,     step.cell,     step.forget, step.output,
          step.candidate, step.squashed, step.hidden};
}

Values lstm_cell(Node& node) {
  const Products products(node.builder(), node.input(0), node.input(3), node.input(7));
  return step_lstm(
      node, plus_product(node.builder(), products.of_input, node.input(2), products.state_weights),
      node.input(1), 4, false);
}

template <bool kIsSecondVersion>
Values lstm_layer(Node& node) {
  Builder& builder = node.builder();
  const Products products(builder, node.input(1), node.input(4), node.input(8));
  compose::Recurrence recurrence{products.of_input, {node.input(2), node.input(3)}};
  if (builder.known_integers(node.input(0)) != Formulas{builder.shape(node.input(1))[0]})
    recurrence.lengths = node.input(0);
  const Values results = compose::recur(builder, recurrence, [&](Value step, const Values& state) {
    Values all = step_lstm(node, plus_product(builder, step, state[1], products.state_weights),
                           state[0], 5, kIsSecondVersion);
    all.insert(all.begin(), {all[1], all[6]});
    return all;
  });
  return {results.begin() + 2, results.end()};
}

Values gru_cell(Node& node) {
  Builder& builder = node.builder();
  const Value state = node.input(1);
  const auto sum = [&](size_t weights, Value seen) {
    const Products products(builder, node.input(0), node.input(weights), node.input(weights + 2));
    return plus_product(builder, products.of_input, seen, products.state_weights);
  };
  const Values gates = compose::split_gates(builder, builder.apply(Sigmoid, {sum(2, state)}), 2);
  const Value candidate = builder.apply(Tanh, {sum(3, builder.apply(Multiply, {state, gates[0]}))});
  return {gates[0], gates[1], candidate, compose::blend(builder, gates[1], state, candidate)};
}

constexpr Operator kRecurrentOperators[] = {
    {"BlockLSTM", "", lstm_layer<false>},
    {"BlockLSTMV2", "", lstm_layer<true>},
    {"GRUBlockCell", "", gru_cell},
    {"LSTMBlockCell", "", lstm_cell},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace nncc::tensorflow
