// Random layers in a row, as one pipeline, with any templates and at any point of its space.
#include <algorithm>

#include "codegen/target/resolve.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "compiler/program/chains.h"
#include "tests/common/machines.h"
#include "tests/common/random_layers.h"

namespace nncc::testing {
namespace {

enum class Sort : uint8_t { Floats, OpenSizes, Bytes, Halves };

class RandomLayers {
 public:
  RandomLayers(Random& random, Sort sort) : random_(random), sort_(sort) {}

  Graph graph() {
    Shape shape = {size("n", 1, 2), size("h", 9, 30), size("w", 3, random_.pick({12, 12, 70})),
                   channels()};
    if (sort_ == Sort::Floats && random_.one_in(5))
      shape = {1, 7, size("h", 3, 9), size("w", 3, 9), channels()};
    Value x = builder_.input("x", {has_bytes() ? DType::UInt8 : DType::Float32, shape});
    for (int64_t layers = random_.between(2, 4); layers > 0; --layers) x = layer(x);
    if (random_.one_in(3) && builder_.rank(x) == 4) x = builder_.transpose(x, {0, 3, 1, 2});
    builder_.output("y", x);
    return std::move(builder_).finish();
  }

  /// Open sizes are at their lower bounds in round 0, and at their upper ones in round 1.
  Tensor input_for(const Graph& graph, int64_t round) {
    SymbolValues values;
    for (const Symbol& symbol : symbols_) {
      const int64_t bound = round == 0 ? symbol.lowest : symbol.highest;
      values[symbol.name] = round < 2 ? bound : random_.between(symbol.lowest, symbol.highest);
    }
    const TensorType type = graph.inputs()[0].type.at(values);
    return has_bytes() ? integers(type.dtype, type.sizes(), 0, 255) : random_.tensor(type.sizes());
  }

 private:
  bool has_bytes() const { return sort_ == Sort::Bytes; }
  int64_t channels() { return random_.pick({3, 8, 8, 16, 17, 32}); }

  Dim size(const std::string& name, int64_t least, int64_t most) {
    if (sort_ != Sort::OpenSizes || random_.one_in(3)) return random_.between(least, most);
    return Formula::of(symbols_.emplace_back(Symbol{name, least, most}));
  }

  Tensor integers(DType dtype, const Ints& sizes, int64_t least, int64_t most) {
    Ints values(product(sizes));
    for (int64_t& value : values) value = random_.between(least, most);
    return Tensor::of_integers(dtype, sizes, values);
  }

  /// It leaves at least one pixel.
  Sliding sliding_over(Value x, const Ints& kernels) {
    const Shape shape = builder_.shape(x);
    Sliding sliding{{}, {}, op::Window::plain(std::ssize(shape) - 2)};
    op::Window& window = sliding.window;
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      const int64_t kernel = sliding.kernel.emplace_back(random_.pick(kernels));
      window.strides[axis] = random_.one_in(5) ? 2 : 1;
      window.dilations[axis] = random_.one_in(9) ? 2 : 1;
      const int64_t span = window.span(axis, kernel);
      const bool is_padded = shape[axis + 1].lowest() < span || !random_.one_in(4);
      window.pads_before[axis] = window.pads_after[axis] = is_padded ? span / 2 : 0;
    }
    return sliding;
  }

  Value layer(Value x) {
    const int64_t inputs = builder_.shape(x).back().value();
    const int64_t kind = random_.between(0, has_bytes() ? 5 : 7);
    if (kind == 6) return builder_.add(op::Normalize{0.1}, {x});
    if (kind == 7) return builder_.matmul(x, weights({inputs, channels()}));
    const Sliding sliding = sliding_over(x, kind == 0 ? Ints{1} : Ints{1, 3, 3, 3, 3, 5});
    if (kind == 1) {
      const Ints overhang(sliding.kernel.size(), 0);
      return builder_.add(op::Pool{op::PoolKind::Max, sliding.kernel, sliding.window, overhang},
                          {x});
    }
    const bool is_depthwise = kind == 2;
    Ints sizes = sliding.kernel;
    sizes.insert(sizes.end(), {is_depthwise ? 1 : inputs, is_depthwise ? inputs : channels()});
    const op::Conv conv{sliding.window, is_depthwise ? inputs : 1};
    if (!has_bytes())
      return builder_.apply(ScalarOp::Max, builder_.add(conv, {x, weights(sizes)}), -0.25);
    const Value sums = builder_.add(
        conv, {x, builder_.constant(integers(DType::Int8, sizes, -64, 64)), zero_point()});
    const Value bytes = quantized(builder_.cast(sums, DType::Float32), 256);
    if (random_.one_in(2)) return bytes;
    // Costly enough for a table, and exact.
    const Value real = builder_.cast(bytes, DType::Float32);
    return quantized(
        builder_.apply(ScalarOp::Multiply, {real, builder_.apply(ScalarOp::Sqrt, {real})}), 23);
  }

  Value zero_point() { return builder_.constant(Tensor::scalar(DType::UInt8, 100)); }
  Value quantized(Value x, double scale) {
    return builder_.pointwise(op::Quantize{}, {x, builder_.scalar(x, scale), zero_point()});
  }
  /// They keep the size of the values.
  Value weights(const Ints& sizes) {
    const double terms = static_cast<double>(product(sizes)) / static_cast<double>(sizes.back());
    return builder_.apply(ScalarOp::Multiply, builder_.constant(random_.tensor(sizes)),
                          2 / std::sqrt(terms));
  }

  Random& random_;
  Sort sort_;
  Builder builder_;
  std::vector<Symbol> symbols_;
};

/// Whatever it costs.
Program with_all_joined(Program program) {
  const std::vector<bool> feeds = find_feeders(program);
  for (size_t first = 0, last = 0; last < feeds.size(); ++last) {
    if (feeds[last]) continue;
    program.kernels[last] = join_kernels(
        std::span(program.kernels).subspan(first, last + 1 - first), Workload::Kind::Pipeline);
    first = last + 1;
  }
  program.remove_kernels(feeds);
  return program;
}

Chooser random_chooser(Random& random, bool is_usual) {
  return Chooser([&random, is_usual](const Choice& choice) -> int64_t {
    // Tensors as small as these would be cut by default.
    if (choice.name.starts_with("cut")) return !is_usual && random.one_in(4) ? 1 : 0;
    return is_usual ? choice.preferred : random.pick(choice.options);
  });
}

struct PipelineCase {
  std::string name;
  Sort sort = Sort::Floats;
  std::string cpu;
};

std::ostream& operator<<(std::ostream& stream, const PipelineCase& each) {
  return stream << each.name;
}

class Pipelines : public ::testing::TestWithParam<PipelineCase> {};

TEST_P(Pipelines, MatchTheEvaluatorAtRandomPointsOfTheirSpace) {
  const auto& [name, sort, cpu_name] = GetParam();
  const Machine machine{name, resolve_target({.cpu = cpu_name}), cpu_name != "native"};
  skip_unless_it_runs(machine);
  const CpuModel& cpu = machine.target.model;
  const PassSettings halves{.precision = DType::Float16,
                            .target = {.computes_in_halves = true, .converts_halves = true}};
  const double tolerance = sort == Sort::Bytes ? 0 : (sort == Sort::Halves ? 3e-2 : 2e-4);
  Random random;
  int64_t stages = 0;
  const int64_t count = rounds(machine.is_emulated ? 5 : 10);
  for (int64_t round = 0; round < count && !HasFailure(); ++round) {
    RandomLayers layers(random, sort);
    const Graph graph = layers.graph();
    const Program program = with_all_joined(
        make_program(optimize(graph, sort == Sort::Halves ? halves : PassSettings())));
    std::map<std::string, Plan> plans;
    const auto random_plan = [&](const Workload& workload) {
      const auto [entry, is_new] = plans.try_emplace(to_string(workload));
      if (!is_new) return entry->second;
      entry->second = make_plan(*competing_templates(workload, cpu)[0], workload, cpu,
                                random_chooser(random, round % 3 == 0));
      for (const Phase& phase : entry->second.phases) stages += std::ssize(phase.stages) - 1;
      return entry->second;
    };
    for (int64_t sizes = 0; sizes < (sort == Sort::OpenSizes ? 3 : 1) && !HasFailure(); ++sizes) {
      const Tensor input = layers.input_for(graph, sizes);
      Tensor got;
      EXPECT_NO_THROW(got = run_compiled(program, {&input, 1}, machine, random_plan)[0]);
      EXPECT_TRUE(is_close(got, evaluate_outputs(graph, {&input, 1})[0], tolerance))
          << to_string(input.type());
    }
    for (const auto& [workload, plan] : plans)
      EXPECT_FALSE(HasFailure()) << describe_schedule(plan) << " for " << workload;
  }
  EXPECT_GE(stages, count) << "too few tensors went through windows";
}

INSTANTIATE_TEST_SUITE_P(, Pipelines,
                         ::testing::Values(PipelineCase{"floats_native", Sort::Floats, "native"},
                                           PipelineCase{"floats_neon", Sort::Floats, "cortex-a72"},
                                           PipelineCase{"open_native", Sort::OpenSizes, "native"},
                                           PipelineCase{"open_armv7", Sort::OpenSizes, "cortex-a7"},
                                           PipelineCase{"bytes_native", Sort::Bytes, "native"},
                                           PipelineCase{"bytes_sdot", Sort::Bytes, "cortex-a76"},
                                           PipelineCase{"halves", Sort::Halves, "cortex-a76"}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace nncc::testing
