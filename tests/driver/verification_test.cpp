#include <gmock/gmock.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "driver/feeds.h"
#include "driver/verification/outputs.h"
#include "driver/verification/roundings.h"

namespace nncc {
namespace {

constexpr int64_t kWidth = 64;

TensorType square() { return {DType::Float32, to_shape({kWidth, kWidth})}; }

/// Float products that are each rounded to 8 bits. `factor` stands for a fault in the first.
Graph rounded_layers(double factor) {
  Builder builder;
  const Value scale = builder.constant(Tensor::scalar(DType::Float32, 1.0 / 127));
  const Value zero = builder.constant(Tensor::scalar(DType::Int8, 0));
  Value x = builder.input("x", square());
  for (uint32_t layer = 1; layer <= 3; ++layer) {
    x = builder.matmul(x, builder.constant(random_tensor(square(), layer)));
    x = builder.apply(ScalarOp::Multiply, x, layer == 1 ? factor / 8 : 1.0 / 8);
    x = builder.pointwise(op::Quantize{}, {x, scale, zero});
    x = builder.pointwise(op::Dequantize{}, {x, scale, zero});
  }
  builder.output("y", x);
  return std::move(builder).finish();
}

OutputVerdict verdict_on(double factor, WeightType weight_type = WeightType::Float32) {
  const std::vector<Tensor> inputs = {random_tensor(square(), 0)};
  const std::vector<Tensor> outputs = evaluate_outputs(rounded_layers(factor), inputs);
  return judge_outputs(rounded_layers(1), inputs, outputs, {}, weight_type)[0];
}

TEST(Verification, PassesRoundingsThatTheErrorOfFloatsTips) {
  const OutputVerdict verdict = verdict_on(1 + 3e-5);
  EXPECT_GT(verdict.comparison.error, 0.01);
  EXPECT_TRUE(verdict.agrees());
}

TEST(Verification, FailsAWrongScaleAmongRoundings) {
  for (const double factor : {0.0, -1.0, 0.8, 1.2})
    EXPECT_FALSE(verdict_on(factor).agrees()) << factor;
  EXPECT_FALSE(verdict_on(1.2, WeightType::Float16).agrees());
  EXPECT_FALSE(verdict_on(1.5, WeightType::Int8).agrees());
}

TEST(Verification, ForgivesAKernelOnlyStepsNearATie) {
  Builder builder;
  const Value one = builder.constant(Tensor::scalar(DType::Float32, 1));
  const Value zero = builder.constant(Tensor::scalar(DType::Int8, 0));
  const Value root = builder.apply(ScalarOp::Sqrt, {builder.input("x", {DType::Float32, {3}})});
  const Value rounded = builder.pointwise(op::Quantize{}, {root, one, zero});
  builder.output("y", builder.pointwise(op::Dequantize{}, {rounded, one, zero}));
  const Graph graph = std::move(builder).finish();
  const std::vector<Tensor> inputs = {Tensor::of_floats({3}, {{6.249F, 6.249F, 4.0F}})};
  GraphEvaluator evaluator(graph, inputs);
  const Tensor got = Tensor::of_floats({3}, {{3.0F, 4.0F, 3.0F}});
  EXPECT_THAT(without_tipped_roundings(got, graph.outputs[0].value, graph, {}, evaluator).reals(),
              testing::ElementsAre(2, 4, 3));
}

}  // namespace
}  // namespace nncc
