#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "compiler/program/program.h"
#include "tests/common/machines.h"
#include "tests/common/random_layers.h"
#include "tests/common/random_plans.h"

namespace nncc::testing {
namespace {

/// Mostly at the ends of the range, where narrow arithmetic would overflow.
Tensor integers(Random& random, DType dtype, const Ints& sizes, int64_t least, int64_t most) {
  Ints values(product(sizes));
  const bool is_all_alike = random.one_in(5);
  const int64_t end = random.pick({least, most});
  for (int64_t& value : values)
    value = is_all_alike ? end : random.pick({least, most, random.between(least, most)});
  return Tensor::of_integers(dtype, sizes, values);
}

Tensor any_bytes(Random& random, DType dtype, const Ints& sizes) {
  return integers(random, dtype, sizes, lowest_integer(dtype), highest_integer(dtype));
}

class QuantizedLayer {
 public:
  explicit QuantizedLayer(Random& random)
      : random_(random), dtype_(random.one_in(2) ? DType::Int8 : DType::UInt8) {}

  Layer conv(const Sliding& sliding, int64_t groups, int64_t outputs) && {
    Ints sizes = sliding.kernel;
    sizes.insert(sizes.end(), {sliding.input.back() / groups, outputs});
    const int64_t magnitude = random_.pick({64, 64, 65, 127, 127, 128, 255});
    const Tensor weights = integers(random_, magnitude > 128 ? DType::Int16 : DType::Int8, sizes,
                                    -magnitude, magnitude == 128 ? 127 : magnitude);
    return finish(
        builder_.add(op::Conv{sliding.window, groups},
                     {activations(sliding.input), builder_.constant(weights), zero_point()}));
  }

  Layer pool(const Sliding& sliding) && {
    const op::Pool pool{random_.one_in(2) ? op::PoolKind::Max : op::PoolKind::Sum, sliding.kernel,
                        sliding.window, Ints(sliding.kernel.size(), 0)};
    return finish(builder_.add(pool, {activations(sliding.input)}));
  }

  Layer narrow_matmul() && {
    const int64_t depth = awkward_channels(random_);
    const Ints sizes = {depth, awkward_channels(random_)};
    const Value weights =
        random_.one_in(2) ? builder_.constant(any_bytes(random_, DType::Int8, sizes))
                          : builder_.cast(builder_.constant(random_.tensor(sizes)), DType::Float16);
    return finish(builder_.matmul(feed(random_.tensor({awkward_size(random_), depth})), weights));
  }

  Layer block_matmul(bool rounds_input) && {
    const op::BlockMatMul product{random_.pick({2, 4, 4, 7, 8}), rounds_input};
    const int64_t blocks = random_.pick({1, 2, 3, 11});
    const int64_t depth = blocks * random_.pick({16, 32, 32, 64});
    const int64_t columns = awkward_channels(random_);
    const Ints zeros = random_.one_in(2) ? Ints{1, 1} : Ints{blocks, columns};
    const DType scales =
        std::array{DType::Float32, DType::Float16, DType::BFloat16}.at(random_.between(0, 2));
    return finish(builder_.add(
        product,
        {feed(random_.tensor({awkward_size(random_), depth})),
         builder_.constant(integers(random_, DType::UInt8,
                                    {depth / product.codes_per_byte(), columns}, 0,
                                    product.bits == 7 ? INT8_MAX : UINT8_MAX)),
         builder_.cast(builder_.constant(random_.tensor({blocks, columns})), scales),
         builder_.constant(random_.one_in(3) ? random_.tensor(zeros)
                                             : integers(random_, DType::UInt8, zeros, 0,
                                                        (int64_t{1} << product.bits) - 1))}));
  }

 private:
  Value feed(const Tensor& tensor) {
    inputs_.push_back(tensor);
    return builder_.input(fmt::format("x{}", inputs_.size()), tensor.type());
  }

  Value zero_point() {
    const Tensor zero = any_bytes(random_, dtype_, {});
    return random_.one_in(4) ? feed(zero) : builder_.constant(zero);
  }

  /// An input, or some of the channels of a wider one, or one that is stored channels-first.
  Value activations(Ints sizes) {
    const int64_t last = std::ssize(sizes) - 1;
    const int64_t channels = sizes.back();
    Ints order = iota(0, last + 1);
    if (random_.one_in(5)) std::rotate(order.begin(), order.end() - 1, order.end());
    sizes.back() += random_.pick({0, 0, 0, 1, 4});
    const Value whole = feed(any_bytes(random_, dtype_, permuted(sizes, order)));
    return builder_.slice(builder_.transpose(whole, inverse_permutation(order)), last,
                          sizes.back() - channels, channels);
  }

  /// Costly enough for a table, and exact. Sometimes more follows it.
  Value through_curve(Value bytes) {
    const Value x = builder_.cast(bytes, DType::Float32);
    const Value root = builder_.apply(ScalarOp::Sqrt, {builder_.apply(ScalarOp::Abs, {x})});
    const Value zero =
        builder_.constant(Tensor::scalar(random_.one_in(2) ? DType::Int8 : DType::UInt8, 100));
    const Value curve = builder_.pointwise(
        op::Quantize{},
        {builder_.apply(ScalarOp::Multiply, {x, root}), builder_.scalar(x, 23), zero});
    if (random_.one_in(2)) return curve;
    const Value sum = builder_.apply(
        ScalarOp::Add,
        {curve, feed(any_bytes(random_, builder_.dtype(curve), builder_.sizes(curve)))});
    return random_.one_in(2) ? sum : builder_.cast(sum, DType::Float32);
  }

  Value requantized(Value sums) {
    const Ints channels = {builder_.sizes(sums).back()};
    const auto each = [&](int64_t least, int64_t most) {
      return builder_.constant(integers(random_, DType::Int32, channels, least, most));
    };
    if (random_.one_in(2)) sums = builder_.apply(ScalarOp::Add, {sums, each(-9999, 9999)});
    if (random_.one_in(2)) {
      const auto rounding = static_cast<op::Rounding>(random_.between(0, 2));
      const Value scales =
          builder_.apply(ScalarOp::Multiply, builder_.cast(each(1, 64), DType::Float32), 0x1p-14);
      const Value bytes =
          builder_.pointwise(op::Quantize{rounding, true},
                             {builder_.cast(sums, DType::Float32), scales, zero_point()});
      return random_.one_in(3) ? bytes : through_curve(bytes);
    }
    return builder_.pointwise(
        op::Rescale{random_.one_in(2) ? op::Rounding::Away : op::Rounding::Up},
        {sums, each(1 << 30, INT32_MAX), each(0, 9)});
  }

  Layer finish(Value result) {
    if (builder_.dtype(result) == DType::Int32 && random_.one_in(2)) result = requantized(result);
    builder_.output("y", result);
    Graph graph = std::move(builder_).finish();
    const Tensor expected = evaluate_outputs(graph, inputs_)[0];
    return {std::move(graph), inputs_, expected};
  }

  Random& random_;
  DType dtype_;
  Builder builder_;
  std::vector<Tensor> inputs_;
};

Layer any_conv(Random& random) {
  const int64_t groups = random.pick({1, 1, 1, 2});
  const Ints kernels = random.one_in(3) ? Ints{1} : Ints{1, 2, 3, 3, 4, 5, 7};
  const Sliding sliding =
      random_sliding(random, random.pick({1, 2, 2, 2, 2, 3}), groups * awkward_channels(random),
                     kernels, random.one_in(2));
  return QuantizedLayer(random).conv(sliding, groups, groups * awkward_channels(random));
}

Layer depthwise_conv(Random& random) {
  const int64_t channels = awkward_channels(random);
  return QuantizedLayer(random).conv(random_sliding(random, 2, channels, {1, 2, 3, 3, 5}), channels,
                                     channels);
}

Layer pool(Random& random) {
  return QuantizedLayer(random).pool(
      random_sliding(random, 2, awkward_channels(random), {1, 2, 3, 3, 12}));
}

std::vector<std::tuple<LayerKind, Machine>> integer_pairings() {
  const std::vector<LayerKind> everywhere = {
      {"depthwise", "depthwise", depthwise_conv},
      {"pool", "pool", pool},
      {"narrow_matmul", "matmul",
       [](Random& random) { return QuantizedLayer(random).narrow_matmul(); }},
      {"block_matmul", "block_matmul",
       [](Random& random) { return QuantizedLayer(random).block_matmul(false); }},
      {"dot_blocks", "dot_blocks",
       [](Random& random) { return QuantizedLayer(random).block_matmul(true); }}};
  std::vector<std::tuple<LayerKind, Machine>> all;
  for (const Machine& machine : integer_machines()) {
    const CpuModel& cpu = machine.target.model;
    std::vector<LayerKind> kinds = everywhere;
    std::set<std::string> names;
    for (const MultiplyUnit& unit : multiply_units()) {
      if (is_integer(unit.sum) && unit.family != kBlockFamily && unit.runs_on(cpu))
        names.emplace(unit.family);
    }
    names.insert({"winograd", "lean_winograd"});
    if (pair_unit(cpu) != nullptr) names.insert("generic");
    for (const std::string& name : names) kinds.push_back({name, name, any_conv});
    for (const LayerKind& kind : kinds) all.emplace_back(kind, machine);
  }
  return all;
}

class QuantizedTemplates : public ::testing::TestWithParam<std::tuple<LayerKind, Machine>> {};

TEST_P(QuantizedTemplates, MatchTheEvaluatorAtRandomPointsOfTheirSpace) {
  const auto& [kind, machine] = GetParam();
  skip_unless_it_runs(machine);
  const CpuModel& cpu = machine.target.model;
  const auto under_test = [&](const Workload& workload) -> const Template* {
    return workload.anchor ? find_template(kind.template_name, workload, cpu) : nullptr;
  };
  Random random;
  int64_t tried = 0;
  for (int64_t draw = 0; tried < slow_rounds(6) && !HasFailure(); ++draw) {
    ASSERT_LT(draw, 100 * rounds(6)) << "the template applies to too few of these layers";
    const Layer layer = kind.make(random);
    if (std::ranges::none_of(make_program(optimize(layer.graph)).kernels, under_test,
                             &Kernel::workload))
      continue;
    RandomPlans plans{random, cpu, under_test, tried % 3 == 0};
    Tensor got;
    EXPECT_NO_THROW(got = run_compiled(layer.graph, layer.inputs, machine, std::ref(plans))[0]);
    EXPECT_TRUE(is_close(got, layer.expected, is_float(got.dtype()) ? 1e-5 : 0));
    if (HasFailure()) ADD_FAILURE() << plans.tried << to_text(layer.graph, 0);
    ++tried;
  }
}

INSTANTIATE_TEST_SUITE_P(, QuantizedTemplates, ::testing::ValuesIn(integer_pairings()),
                         [](const auto& info) {
                           return std::get<0>(info.param).name + "_" + std::get<1>(info.param).name;
                         });

}  // namespace
}  // namespace nncc::testing
