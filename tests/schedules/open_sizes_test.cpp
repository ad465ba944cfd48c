// Layers whose sizes are chosen at run time, with any template and at any point of its space.
#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "compiler/ir/text.h"
#include "schedules/templates.h"
#include "tests/common/machines.h"
#include "tests/common/random_layers.h"

namespace nncc::testing {
namespace {

using enum ScalarOp;

class OpenLayer {
 public:
  explicit OpenLayer(Random& random) : random_(random) {}

  Value conv() {
    const int64_t groups = random_.pick({1, 1, 1, 2});
    const Ints kernels = random_.one_in(3) ? Ints{1} : Ints{1, 2, 3, 3, 3, 5};
    return convolve(sliding(groups * awkward_channels(random_), kernels), groups,
                    groups * awkward_channels(random_));
  }

  Value depthwise() {
    const int64_t channels = awkward_channels(random_);
    return convolve(sliding(channels, {1, 3, 3, 5}), channels, channels);
  }

  Value integer_conv() {
    dtype_ = random_.one_in(2) ? DType::Int8 : DType::UInt8;
    return random_.one_in(3) ? depthwise() : conv();
  }

  Value transposed_conv() {
    Sliding own = sliding(random_.between(1, 9), {2, 3, 4});
    own.window.pads_before = own.window.pads_after = {0, 0};
    return builder_.add(op::TransposedConv{own.window}, {image(own), filters(own, 1, 5)});
  }

  Value pool() {
    const Sliding own = sliding(awkward_channels(random_), {2, 3, 3});
    const auto kind = static_cast<op::PoolKind>(random_.between(0, 2));
    return builder_.add(op::Pool{kind, own.kernel, own.window, {0, 0}}, {image(own)});
  }

  Value matmul() {
    const Dim batch = perhaps_open(random_.between(1, 2), 2);
    const Dim rows = perhaps_open(random_.between(0, 2), 40);
    if (random_.one_in(2)) {
      const int64_t depth = awkward_channels(random_);
      return builder_.matmul(input({batch, rows, depth}), weights({depth, random_.between(1, 70)}));
    }
    const Dim depth = perhaps_open(random_.between(0, 9), 40);
    const Dim columns = perhaps_open(random_.between(1, 9), 70);
    const Value left = input({batch, rows, depth});
    return builder_.matmul(left, random_.one_in(2) ? input({batch, depth, columns})
                                                   : swapped(input({batch, columns, depth})));
  }

  Value attention() {
    const int64_t heads = random_.between(1, 3);
    const int64_t depth = random_.pick({4, 8, 16, 23});
    const Dim keys = open(1, 70);
    const Dim queries = random_.one_in(2) ? keys : perhaps_open(1, 30);
    Value scores =
        builder_.matmul(input({heads, queries, depth}), swapped(input({heads, keys, depth})));
    if (random_.one_in(2)) scores = builder_.apply(Add, {scores, input({1, 1, keys})});
    return builder_.matmul(builder_.add(op::Softmax{2}, {scores}), input({heads, keys, depth}));
  }

  Value reduction() {
    const Value x = any_tensor();
    const int64_t axis = random_.between(0, builder_.rank(x) - 1);
    if (random_.one_in(4)) return builder_.add(op::Normalize{0.1}, {x});
    if (random_.one_in(3)) return builder_.add(op::Softmax{axis}, {x});
    if (random_.one_in(3)) return builder_.mean(x, iota(0, axis + 1));
    return builder_.reduce(random_.one_in(2) ? Add : Max, x, {axis});
  }

  Value movement() {
    Value x = any_tensor();
    const int64_t rank = builder_.rank(x);
    const int64_t axis = random_.between(0, rank - 1);
    const Dim size = builder_.shape(x)[axis];
    if (random_.one_in(2)) x = builder_.slice(x, axis, size - 1, ceil_div(size, 2), -2);
    if (random_.one_in(2)) x = builder_.concat({x, builder_.apply(Negate, {x})}, rank - 1);
    if (random_.one_in(2) && rank > 1) x = swapped(x);
    return builder_.pad(x, Ints(rank, random_.between(0, 2)), Ints(rank, random_.between(0, 1)),
                        random_.one_in(2) ? op::PadMode::Edge : op::PadMode::Constant);
  }

  Graph finish(Value result) {
    if (random_.one_in(2)) result = builder_.apply(Max, result, 0);
    if (random_.one_in(3)) result = builder_.concat({result, result}, builder_.rank(result) - 1);
    builder_.output("y", result);
    return std::move(builder_).finish();
  }

  /// Each size is at its lower bound, at its upper one, or between them.
  std::vector<Tensor> inputs_for(const Graph& graph, int64_t round) {
    SymbolValues values;
    for (const Symbol& symbol : symbols_) {
      const int64_t bound = round == 0 ? symbol.lowest : symbol.highest;
      values[symbol.name] = round < 2 ? bound : random_.between(symbol.lowest, symbol.highest);
    }
    std::vector<Tensor> inputs;
    for (const op::Input& input : graph.inputs())
      inputs.push_back(data(input.type.dtype, input.type.at(values).sizes()));
    return inputs;
  }

 private:
  Dim open(int64_t least, int64_t more) {
    const int64_t most = least + random_.between(1, more);
    symbols_.push_back(
        {fmt::format("n{}", symbols_.size()), least, most, random_.between(least, most)});
    return Formula::of(symbols_.back());
  }

  Dim perhaps_open(int64_t least, int64_t more) {
    return random_.one_in(3) ? Dim(std::max<int64_t>(least, 1)) : open(least, more);
  }

  Tensor data(DType dtype, const Ints& sizes) {
    if (is_float(dtype)) return random_.tensor(sizes);
    Ints values(product(sizes));
    for (int64_t& value : values)
      value = random_.between(lowest_integer(dtype), highest_integer(dtype));
    return Tensor::of_integers(dtype, sizes, values);
  }

  Value input(const Shape& shape) {
    return builder_.input(fmt::format("x{}", inputs_++), {dtype_, shape});
  }

  Value weights(const Ints& sizes) {
    return builder_.constant(data(is_float(dtype_) ? dtype_ : DType::Int8, sizes));
  }

  Value swapped(Value x) {
    Ints order = iota(0, builder_.rank(x));
    std::reverse(order.end() - 2, order.end());
    return builder_.transpose(x, order);
  }

  Value any_tensor() {
    Shape shape(random_.between(1, 3));
    for (Dim& size : shape) size = perhaps_open(awkward_size(random_), 9);
    shape[random_.between(0, std::ssize(shape) - 1)] = open(1, 90);
    return input(shape);
  }

  Sliding sliding(int64_t channels, const Ints& kernels) {
    return random_sliding(random_, 2, channels, kernels, random_.one_in(3));
  }

  Value image(const Sliding& own) {
    const Dim batch = random_.one_in(3) ? open(1, 2) : Dim(1);
    const Dim height = perhaps_open(own.input[1], 12);
    const Dim width = perhaps_open(own.input[2], 20);
    if (!random_.one_in(4)) return input({batch, height, width, own.input[3]});
    return builder_.transpose(input({batch, own.input[3], height, width}), {0, 2, 3, 1});
  }

  Value filters(const Sliding& own, int64_t groups, int64_t outputs) {
    return weights({own.kernel[0], own.kernel[1], own.input[3] / groups, outputs});
  }

  Value convolve(const Sliding& own, int64_t groups, int64_t outputs) {
    Values operands = {image(own), filters(own, groups, outputs)};
    if (!is_float(dtype_)) operands.push_back(builder_.constant(data(dtype_, {})));
    return builder_.add(op::Conv{own.window, groups}, operands);
  }

  Random& random_;
  Builder builder_;
  DType dtype_ = DType::Float32;
  std::vector<Symbol> symbols_;
  int64_t inputs_ = 0;
};

struct OpenKind {
  std::string name;
  Value (OpenLayer::*make)();
};

std::ostream& operator<<(std::ostream& stream, const OpenKind& kind) { return stream << kind.name; }

class OpenSizes : public ::testing::TestWithParam<std::tuple<OpenKind, Machine>> {};

TEST_P(OpenSizes, MatchTheEvaluatorBetweenGuardPages) {
  const auto& [kind, machine] = GetParam();
  skip_unless_it_runs(machine);
  const CpuModel& cpu = machine.target.model;
  Random random;
  for (int64_t round = 0; round < slow_rounds(3) && !HasFailure(); ++round) {
    OpenLayer layer(random);
    const Graph graph = layer.finish((layer.*kind.make)());
    std::map<std::string, Plan> plans;
    const auto random_plan = [&](const Workload& workload) {
      const auto [entry, is_new] = plans.try_emplace(to_string(workload));
      if (!is_new) return entry->second;
      if (round % 3 == 0) return entry->second = default_plan(workload, cpu);
      const std::vector<const Template*> all = applicable_templates(workload, cpu);
      return entry->second = make_plan(
                 *all[random.between(0, std::ssize(all) - 1)], workload, cpu,
                 Chooser([&](const Choice& choice) { return random.pick(choice.options); }));
    };
    for (int64_t sizes = 0; sizes < 4 && !HasFailure(); ++sizes) {
      const std::vector<Tensor> inputs = layer.inputs_for(graph, sizes);
      Tensor got;
      EXPECT_NO_THROW(got = run_compiled(graph, inputs, machine, random_plan)[0]);
      EXPECT_TRUE(
          is_close(got, evaluate_outputs(graph, inputs)[0], is_float(got.dtype()) ? 2e-4 : 0))
          << to_string(inputs[0].type());
    }
    for (const auto& [workload, plan] : plans)
      EXPECT_FALSE(HasFailure()) << describe_schedule(plan) << " for " << workload;
    ASSERT_FALSE(HasFailure()) << to_text(graph, 0);
  }
}

std::vector<OpenKind> open_kinds() {
  return {{"conv", &OpenLayer::conv},
          {"depthwise", &OpenLayer::depthwise},
          {"transposed_conv", &OpenLayer::transposed_conv},
          {"pool", &OpenLayer::pool},
          {"matmul", &OpenLayer::matmul},
          {"attention", &OpenLayer::attention},
          {"reduction", &OpenLayer::reduction},
          {"movement", &OpenLayer::movement}};
}

std::vector<std::tuple<OpenKind, Machine>> open_pairings() {
  std::vector<std::tuple<OpenKind, Machine>> all;
  for (const OpenKind& kind : open_kinds()) {
    for (const Machine& machine : machines()) all.emplace_back(kind, machine);
  }
  for (const Machine& machine : integer_machines())
    all.emplace_back(OpenKind{"integer_conv", &OpenLayer::integer_conv}, machine);
  return all;
}

INSTANTIATE_TEST_SUITE_P(, OpenSizes, ::testing::ValuesIn(open_pairings()), [](const auto& info) {
  return std::get<0>(info.param).name + "_" + std::get<1>(info.param).name;
});

}  // namespace
}  // namespace nncc::testing
