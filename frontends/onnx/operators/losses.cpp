#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Value loss_of(OnnxNode& node, Value log_probabilities) {
  Builder& builder = node.builder();
  Value classes = builder.cast(node.input(1), DType::Int64);
  const Value zero = builder.scalar(log_probabilities, 0);
  Value is_ignored = builder.constant(Tensor::scalar(DType::Bool, 0));
  if (const std::optional<int64_t> ignored = node.attribute<int64_t>("ignore_index"))
    is_ignored = builder.apply(Equal, classes, static_cast<double>(*ignored));
  classes = builder.apply(Select, {is_ignored, builder.scalar(classes, 0), classes});
  const Value picked =
      compose::drop_axes(builder,
                         compose::gather_elements(builder, log_probabilities,
                                                  compose::insert_axes(builder, classes, {1}), 1),
                         {1});
  const std::optional<Value> by_class = node.optional_input(2);
  const Value weights = by_class
                            ? builder.gather(*by_class, classes, 0)
                            : builder.broadcast(builder.scalar(zero, 1), builder.shape(classes));
  const Value losses = builder.apply(
      Select,
      {is_ignored, zero, builder.apply(Multiply, {builder.apply(Negate, {picked}), weights})});
  const std::string reduction = node.word("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const auto total = [&](Value x) {
    return builder.reshape(builder.reduce(Add, x, iota(0, builder.rank(x))), {});
  };
  if (reduction == "sum") return total(losses);
  return builder.apply(Divide,
                       {total(losses), total(builder.apply(Select, {is_ignored, zero, weights}))});
}

Values negative_log_likelihood(OnnxNode& node) { return {loss_of(node, node.input(0))}; }

Values cross_entropy(OnnxNode& node) {
  const Value log_probabilities = node.builder().add(op::Softmax{1, true}, {node.input(0)});
  return {loss_of(node, log_probabilities), log_probabilities};
}

constexpr Operator kLossOperators[] = {{"NegativeLogLikelihoodLoss", negative_log_likelihood},
                                       {"SoftmaxCrossEntropyLoss", cross_entropy}};

}  // namespace

std::span<const Operator> loss_operators() { return kLossOperators; }

}  // namespace nncc::onnx_import
