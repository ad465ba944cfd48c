// TFLite's recurrent layers. After their outputs they give the new values of their variables. A
// quantized one is computed in floats, with its state rounded at each step.
#include "frontends/compose/activations.h"
#include "frontends/compose/recurrence.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using compose::Term;

/// Where one direction of a layer has its operands.
struct Operands {
  size_t weights = 1;
  size_t state = 0;
  size_t state_result = 1;
  /// Of an LSTM's layer normalization.
  std::optional<size_t> scales;
  bool is_reversed = false;
};

/// The states, and then the output over time. `x` is [time, batch, features].
using Layer = Values (*)(Node&, Value x, const Operands&);

Value activated(Node& node, Value x) {
  return activate(node.builder(), x, node.attribute<std::string>("activation").value_or("NONE"));
}

Value times(Builder& builder, Value x, Value weights) {
  return builder.matmul(x, compose::swap_last_axes(builder, weights));
}

/// To what the variable that is an output can hold.
Value rounded_as(Node& node, size_t output, Value x) {
  const DeclaredTensor& declared = node.declared_result(output);
  if (!declared.quantization || !declared.dtype) return x;
  const double scale = declared.quantization->scales[0];
  const int64_t zero = declared.quantization->zero_points[0];
  Builder& builder = node.builder();
  const Value steps = compose::clip(builder, (Term{&builder, x} * (1 / scale)).apply(Round).value,
                                    static_cast<double>(lowest_integer(*declared.dtype) - zero),
                                    static_cast<double>(highest_integer(*declared.dtype) - zero));
  return builder.apply(Multiply, steps, scale);
}

Value state_input(Node& node, size_t index, Value x) {
  return compose::reshape_inferring(node.builder(), node.input(index),
                                    {node.builder().shape(x)[1], -1});
}

Values rnn(Node& node, Value x, const Operands& at) {
  Builder& builder = node.builder();
  const Value steps =
      builder.apply(Add, {times(builder, x, node.input(at.weights)), node.input(at.weights + 2)});
  return compose::recur(
      builder, {steps, {state_input(node, at.state, x)}, std::nullopt, at.is_reversed},
      [&](Value step, const Values& state) {
        const Value product = times(builder, state[0], node.input(at.weights + 1));
        return Values(2, activated(node, builder.apply(Add, {product, step})));
      });
}

/// Its gates are input, forget, cell and output, of which the first may be absent.
class Lstm {
 public:
  Lstm(Node& node, const Operands& at)
      : node_(node),
        builder_(node.builder()),
        at_(at),
        first_gate_(node.optional_input(at.weights) ? 0 : 1),
        is_normalized_(at.scales && node.optional_input(*at.scales + 1)) {
    require(!node.flag("is_basic") && !node.flag("is_diagonal"),
            "this form of it is not supported");
  }

  Values run(Value x) {
    Value steps = times(builder_, x, joined(kInputWeights));
    if (!is_normalized_) steps = builder_.apply(Add, {steps, joined(kBiases)});
    const Value weights = compose::swap_last_axes(builder_, joined(kRecurrentWeights));
    return compose::recur(builder_,
                          {steps,
                           {state_input(node_, at_.state, x), state_input(node_, at_.state + 1, x)},
                           std::nullopt,
                           at_.is_reversed},
                          [&](Value products, const Values& state) {
                            return step(
                                builder_.apply(Add, {builder_.matmul(state[0], weights), products}),
                                state[1]);
                          });
  }

 private:
  /// From the first of its weights.
  enum Offset : uint8_t {
    kInputWeights = 0,
    kRecurrentWeights = 4,
    kPeepholes = 8,
    kBiases = 11,
    kProjection = 15
  };

  Value joined(Offset offset) const {
    Values parts;
    for (size_t gate = first_gate_; gate < 4; ++gate)
      parts.push_back(node_.input(at_.weights + offset + gate));
    return builder_.concat(parts, 0);
  }

  compose::LstmGate gate(const Values& sums, size_t index) const {
    if (index < first_gate_) return {};
    const auto activation = [this, index](Value x) {
      if (is_normalized_) {
        x = builder_.apply(Multiply, {builder_.add(op::Normalize{1e-8}, {x}),
                                      node_.input(at_.scales.value() + index)});
        x = builder_.apply(Add, {x, node_.input(at_.weights + kBiases + index)});
      }
      return index == 2 ? activated(node_, x) : builder_.apply(Sigmoid, {x});
    };
    return {sums[index - first_gate_], activation,
            index == 2
                ? std::nullopt
                : node_.optional_input(at_.weights + kPeepholes + std::min<size_t>(index, 2))};
  }

  Values step(Value all, Value cell) const {
    const Values sums = compose::split_gates(builder_, all, static_cast<int64_t>(4 - first_gate_));
    const auto rounded_cell = [&](Value x) { return rounded_as(node_, at_.state_result + 1, x); };
    const compose::LstmStep next = compose::step_lstm(
        builder_,
        {gate(sums, 0), gate(sums, 1), gate(sums, 2), gate(sums, 3),
         [&](Value x) { return activated(node_, rounded_cell(x)); }, node_.real("cell_clip", 0)},
        cell);
    Value hidden = next.hidden;
    const double bound = node_.real("projection_clip", 0);
    if (const std::optional<Value> projection = node_.optional_input(at_.weights + kProjection)) {
      hidden = times(builder_, hidden, *projection);
      if (const std::optional<Value> bias = node_.optional_input(at_.weights + kProjection + 1))
        hidden = builder_.apply(Add, {hidden, *bias});
      if (bound > 0) hidden = compose::clip(builder_, hidden, -bound, bound);
    }
    hidden = rounded_as(node_, at_.state_result, hidden);
    return {hidden, rounded_cell(next.cell), hidden};
  }

  Node& node_;
  Builder& builder_;
  Operands at_;
  size_t first_gate_;
  bool is_normalized_;
};

Values lstm(Node& node, Value x, const Operands& at) { return Lstm(node, at).run(x); }

/// An input of rank 2 is one step.
Values run_directions(Node& node, Layer layer, const std::vector<Operands>& directions) {
  Builder& builder = node.builder();
  const int64_t rank = builder.rank(node.input(0));
  require(rank == 2 || rank == 3, "its input has the rank {}", rank);
  const Ints order = node.flag("time_major") || rank == 2 ? Ints{0, 1, 2} : Ints{1, 0, 2};
  const Value x = builder.transpose(builder.raise_rank(node.input(0), 3), order);
  Values results;
  Values states;
  for (const Operands& at : directions) {
    const Values own = layer(node, x, at);
    results.push_back(rank == 2 ? compose::drop_axes(builder, own.back(), {0})
                                : builder.transpose(own.back(), order));
    for (size_t i = 0; i + 1 < own.size(); ++i)
      states.push_back(builder.reshape(own[i], builder.shape(node.input(at.state + i))));
  }
  if (node.flag("merge_outputs")) results = {builder.concat(results, rank - 1)};
  results.insert(results.end(), states.begin(), states.end());
  return results;
}

Values forward_rnn(Node& node) { return run_directions(node, rnn, {{.state = 4}}); }
Values forward_lstm(Node& node) {
  return run_directions(node, lstm, {{.state = 18, .scales = 20}});
}

template <Layer kLayer, size_t kWeights, size_t kStates>
Values bidirectional(Node& node) {
  // An RNN has each state after its weights, and an LSTM has all states at the end.
  const size_t first_state = kStates == 1 ? 1 + kWeights : 1 + 2 * kWeights;
  const size_t after_all = 1 + 2 * (kWeights + kStates);
  require(!node.optional_input(after_all), "an auxiliary input is not supported");
  const size_t outputs = node.flag("merge_outputs") ? 1 : 2;
  return run_directions(node, kLayer,
                        {{.state = first_state, .state_result = outputs},
                         {.weights = 1 + kWeights + (kStates == 1 ? 1 : 0),
                          .state = after_all - kStates,
                          .state_result = outputs + kStates,
                          .is_reversed = true}});
}

/// Filters over features, and then over the last few of their results.
Values svdf(Node& node) {
  Builder& builder = node.builder();
  const Value over_time = node.input(2);
  const auto rank = node.required<int64_t>("rank");
  require(builder.rank(node.input(0)) == 2 && builder.rank(over_time) == 2 && rank >= 1,
          "its operands are no matrices");
  const Dim batch = builder.shape(node.input(0))[0];
  const Shape filters = builder.shape(over_time);
  const Value newest = rounded_as(node, 1, times(builder, node.input(0), node.input(1)));
  const Value memory =
      builder.concat({builder.slice(builder.reshape(node.input(4), {batch, filters[0], filters[1]}),
                                    2, 1, filters[1] - 1),
                      compose::insert_axes(builder, newest, {2})},
                     2);
  const Value terms = builder.reshape(builder.apply(Multiply, {memory, over_time}),
                                      {batch, filters[0] / rank, rank * filters[1]});
  Value sums = compose::drop_axes(builder, builder.reduce(Add, terms, {2}), {2});
  if (const std::optional<Value> bias = node.optional_input(3))
    sums = builder.apply(Add, {sums, *bias});
  // LiteRT's integer kernel leaves the activation to the range of its result.
  const Value result = activated(node, sums);
  return {node.is_quantized() ? sums : result,
          builder.reshape(memory, builder.shape(node.input(4)))};
}

constexpr Operator kLiteRecurrentOperators[] = {
    {"", "BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional<lstm, 17, 2>},
    {"", "BIDIRECTIONAL_SEQUENCE_RNN", bidirectional<rnn, 3, 1>},
    {"", "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", forward_lstm},
    {"", "RNN UNIDIRECTIONAL_SEQUENCE_RNN", forward_rnn},
    {"", "SVDF", svdf},
};

}  // namespace

std::span<const Operator> lite_recurrent_operators() { return kLiteRecurrentOperators; }

}  // namespace nncc::tensorflow
