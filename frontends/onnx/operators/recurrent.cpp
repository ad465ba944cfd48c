#include <deque>
#include "frontends/compose/activations.h"
#include "frontends/compose/loop.h"
#include "frontends/compose/recurrence.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/quantized.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Activation;
using compose::Term;
using Names = std::vector<std::string>;

/// Those that have parameters take them from two lists, in turn.
class ActivationReader {
 public:
  explicit ActivationReader(OnnxNode& node) : builder_(node.builder()) {
    for (const auto& [name, list] :
         {std::pair("activation_alpha", &alphas_), {"activation_beta", &betas_}}) {
      const auto given = node.attribute<std::vector<double>>(name).value_or(std::vector<double>());
      list->assign(given.begin(), given.end());
    }
  }

  Activation read(std::string name) {
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (name == "sigmoid") return of([](Term x) { return x.apply(Sigmoid); });
    if (name == "tanh") return of([](Term x) { return x.apply(Tanh); });
    if (name == "relu") return of([](Term x) { return x.apply(Max, x.of(0)); });
    if (name == "softplus") return of([](Term x) { return x.apply(Softplus); });
    if (name == "softsign") return of([](Term x) { return x / (x.apply(Abs) + 1); });
    if (name == "thresholdedrelu")
      return of([a = next(alphas_, 1)](Term x) { return x.of(a).below(x).picks(x, x.of(0)); });
    if (name == "leakyrelu")
      return of([a = next(alphas_, 0.01)](Term x) { return x.below(0).picks(x * a, x); });
    if (name == "affine")
      return of([a = next(alphas_, 1), b = next(betas_, 0)](Term x) { return x * a + b; });
    if (name == "scaledtanh") {
      return of(
          [a = next(alphas_, 1), b = next(betas_, 1)](Term x) { return (x * b).apply(Tanh) * a; });
    }
    if (name == "elu")
      return [&builder = builder_, a = next(alphas_, 1)](Value x) {
        return compose::elu(builder, x, a);
      };
    require(name == "hardsigmoid", "the activation {} is not supported", in_quotes(name));
    return [&builder = builder_, a = next(alphas_, 0.2), b = next(betas_, 0.5)](Value x) {
      return compose::hard_sigmoid(builder, x, a, b);
    };
  }

 private:
  static double next(std::deque<double>& list, double absent) {
    if (list.empty()) return absent;
    const double first = list.front();
    list.pop_front();
    return first;
  }

  Activation of(std::function<Term(Term)> function) {
    return [&builder = builder_, function = std::move(function)](Value x) {
      return function({&builder, x}).value;
    };
  }

  Builder& builder_;
  std::deque<double> alphas_;
  std::deque<double> betas_;
};

/// One direction of a layer.
struct Direction {
  OnnxNode& node;
  int64_t index = 0;
  bool is_quantized = false;
  std::vector<Activation> activations;
  /// [units, gates * units].
  Value recurrent_weights;
  /// Both [gates * units].
  Value input_bias;
  Value recurrent_bias;

  Term term(Value x) const { return {&node.builder(), x}; }
  Value own(Value x) const {
    return compose::row_of(node.builder(), x, normalize_axis(0, node.builder().rank(x)), index);
  }
  /// The input `weights`, as the right matrix of a product.
  Value matrix(size_t weights) const {
    const Value given = own(node.input(weights));
    return is_quantized ? given : compose::swap_last_axes(node.builder(), given);
  }
  Value multiply(Value x, size_t weights) const {
    Builder& builder = node.builder();
    if (!is_quantized) return builder.matmul(x, matrix(weights));
    const size_t scale = weights == 1 ? 8 : 10;
    return scaled_matmul(
        builder, quantize_dynamically(builder, x),
        {matrix(weights),
         quantization::Encoding::of(builder, own(node.input(scale)), own(node.input(scale + 1)))});
  }
  Value sum_with_product(Value step, Value state) const {
    return (term(multiply(state, 2)) + term(step)).value;
  }
  /// Of a gate, after the node's clip.
  Activation gate(size_t number) const {
    const std::optional<double> bound = node.attribute<double>("clip");
    return [this, number, bound](Value x) {
      return activations[number](bound ? compose::clip(node.builder(), x, -*bound, *bound) : x);
    };
  }
};

struct CellKind {
  int64_t gates = 1;
  size_t states = 1;
  Names activations;
  /// The bias that goes with the products of the inputs.
  Value (*bias)(const Direction&);
  /// The next state, with the hidden one first.
  Values (*step)(const Direction&, Value products, const Values& state);
};

Value both_biases(const Direction& direction) {
  return (direction.term(direction.input_bias) + direction.term(direction.recurrent_bias)).value;
}

Values rnn_step(const Direction& direction, Value products, const Values& state) {
  return {direction.gate(0)(direction.sum_with_product(products, state[0]))};
}

Values lstm_step(const Direction& direction, Value products, const Values& state) {
  OnnxNode& node = direction.node;
  Builder& builder = node.builder();
  const Values sums =
      compose::split_gates(builder, direction.sum_with_product(products, state[0]), 4);
  compose::Lstm lstm{.input = {sums[0], direction.gate(0)},
                     .forget = {sums[2], node.flag("input_forget") ? nullptr : direction.gate(0)},
                     .candidate = {sums[3], direction.gate(1)},
                     .output = {sums[1], direction.gate(0)},
                     .squash = direction.activations[2]};
  if (const std::optional<Value> peepholes = node.optional_input(7)) {
    const Values parts = compose::split_gates(builder, direction.own(*peepholes), 3);
    lstm.input.peephole = parts[0];
    lstm.output.peephole = parts[1];
    lstm.forget.peephole = parts[2];
  }
  const compose::LstmStep step = compose::step_lstm(builder, lstm, state[1]);
  return {step.hidden, step.cell};
}

Value gru_bias(const Direction& direction) {
  return direction.node.flag("linear_before_reset") ? direction.input_bias : both_biases(direction);
}

Values gru_step(const Direction& direction, Value products, const Values& state) {
  Builder& builder = direction.node.builder();
  const Value hidden = state[0];
  const Dim units = builder.shape(hidden)[1];
  const auto halves = [&](Value x) { return compose::split(builder, x, 1, {2 * units, units}); };
  const auto term = [&](Value x) { return direction.term(x); };
  const Values given = halves(products);
  const auto open_gates = [&](Value recurrent) {
    return compose::split_gates(builder,
                                direction.gate(0)((term(recurrent) + term(given[0])).value), 2);
  };
  Values gates;
  Value reset;
  if (direction.node.flag("linear_before_reset")) {
    const Values recurrent = halves(direction.sum_with_product(direction.recurrent_bias, hidden));
    gates = open_gates(recurrent[0]);
    reset = (term(gates[1]) * term(recurrent[1])).value;
  } else {
    const Values weights = halves(direction.recurrent_weights);
    gates = open_gates(builder.matmul(hidden, weights[0]));
    reset = builder.matmul((term(gates[1]) * term(hidden)).value, weights[1]);
  }
  return {compose::blend(builder, gates[0], hidden,
                         direction.gate(1)((term(reset) + term(given[1])).value))};
}

/// The last states, and then the hidden one over time. `x` is [time, batch, features].
Values run_direction(Direction& direction, const CellKind& kind, Value x, bool is_reversed) {
  OnnxNode& node = direction.node;
  Builder& builder = node.builder();
  direction.recurrent_weights = direction.matrix(2);
  const Shape shape = builder.shape(direction.recurrent_weights);
  const Dim& units = shape[0];
  require(shape == Shape{units, kind.gates * units} &&
              node.integer("hidden_size", units.value()) == units,
          "R has the shape {}, which does not fit its hidden size", builder.shape(node.input(2)));
  const auto own_or_zeros = [&](std::optional<Value> given, const Shape& wanted) {
    return given ? builder.expect(direction.own(*given), wanted)
                 : builder.broadcast(builder.scalar(x, 0), wanted);
  };
  const Values biases =
      compose::split_gates(builder, own_or_zeros(node.optional_input(3), {2 * shape[1]}), 2);
  direction.input_bias = biases[0];
  direction.recurrent_bias = biases[1];

  const Value products = direction.multiply(x, 1);
  compose::Recurrence recurrence{builder.apply(Add, {products, kind.bias(direction)}),
                                 {},
                                 node.optional_input(4),
                                 is_reversed};
  for (size_t i = 0; i < kind.states; ++i) {
    std::optional<Value> given = node.optional_input(5 + i);
    if (given && node.flag("layout")) given = builder.transpose(*given, {1, 0, 2});
    recurrence.initial.push_back(own_or_zeros(given, {builder.shape(x)[1], units}));
  }
  return compose::recur(builder, recurrence, [&](Value step, const Values& state) {
    Values next = kind.step(direction, step, state);
    next.push_back(next[0]);
    return next;
  });
}

Values layer(OnnxNode& node, const CellKind& kind, bool is_quantized = false) {
  Builder& builder = node.builder();
  const bool has_batch_first = node.flag("layout");
  require(builder.rank(node.input(0)) == 3, "expected an input of rank 3, and got shape {}",
          builder.shape(node.input(0)));
  const Value x = has_batch_first ? builder.transpose(node.input(0), {1, 0, 2}) : node.input(0);
  const std::string way = node.word("direction", {"forward", "reverse", "bidirectional"});
  const size_t directions = way == "bidirectional" ? 2 : 1;
  const size_t each = kind.activations.size();
  const Names names = node.attribute<Names>("activations").value_or(Names());
  require(names.empty() || names.size() >= directions * each, "it has too few activations");

  ActivationReader reader(node);
  // Y, and then the states.
  std::vector<Values> parts(1 + kind.states);
  for (size_t index = 0; index < directions; ++index) {
    Direction direction{node, static_cast<int64_t>(index), is_quantized};
    for (size_t i = 0; i < each; ++i)
      direction.activations.push_back(
          reader.read(names.empty() ? kind.activations[i] : names[index * each + i]));
    const Values results = run_direction(direction, kind, x, index == 1 || way == "reverse");
    parts[0].push_back(compose::insert_axes(builder, results.back(), {1}));
    for (size_t i = 0; i < kind.states; ++i)
      parts[1 + i].push_back(compose::insert_axes(builder, results[i], {0}));
  }
  Values results;
  for (const Values& both : parts) {
    const int64_t axis = results.empty() ? 1 : 0;
    const Value joined = builder.concat(both, axis);
    results.push_back(has_batch_first ? compose::move_axis(builder, joined, axis + 1, 0) : joined);
  }
  return results;
}

Values rnn(OnnxNode& node) { return layer(node, {1, 1, {"Tanh"}, both_biases, rnn_step}); }
Values gru(OnnxNode& node) { return layer(node, {3, 1, {"Sigmoid", "Tanh"}, gru_bias, gru_step}); }
CellKind lstm_cell() { return {4, 2, {"Sigmoid", "Tanh", "Tanh"}, both_biases, lstm_step}; }
Values lstm(OnnxNode& node) { return layer(node, lstm_cell()); }

constexpr Operator kRecurrentOperators[] = {{"GRU", gru}, {"LSTM", lstm}, {"RNN", rnn}};

}  // namespace

Values quantized_lstm(OnnxNode& node) { return layer(node, lstm_cell(), true); }

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace nncc::onnx_import
