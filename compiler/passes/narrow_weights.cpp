#include <algorithm>
#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

using enum ScalarOp;

/// With more rows than this, a product waits for arithmetic and not for its weights.
constexpr int64_t kMostRows = 32;
/// Smaller weights stay in cache, and would not make a library smaller by much.
constexpr int64_t kLeastWeights = 4096;

struct Narrowed {
  Value weights;
  /// Of int8: one for all the weights along an axis.
  std::optional<Value> scales;
};

/// Empty if they are not constant, are few, or do not fit.
std::optional<Narrowed> narrow(Builder& builder, Value weights, const Ints& shared_axes,
                               DType dtype) {
  const std::optional<Tensor> known = builder.constant_value(weights);
  if (!known || known->dtype() != DType::Float32 || known->count() < kLeastWeights)
    return std::nullopt;
  const float limit = dtype == DType::Float16 ? 65504 : std::numeric_limits<float>::max();
  if (!std::ranges::all_of(known->elements<float>(), [&](float x) { return std::abs(x) <= limit; }))
    return std::nullopt;
  if (dtype == DType::Float16) return Narrowed{builder.cast(weights, dtype)};
  const Value largest = builder.reduce(Max, builder.apply(Abs, {weights}), shared_axes);
  const Value scales = builder.apply(Max, builder.apply(Divide, largest, INT8_MAX),
                                     std::numeric_limits<float>::min());
  const Value zero = builder.constant(Tensor::scalar(dtype, 0));
  return Narrowed{builder.pointwise(op::Quantize{}, {weights, scales, zero}), scales};
}

std::optional<Value> narrow_product(Builder& builder, const Node& node, const Values& inputs,
                                    DType dtype) {
  const int64_t rank = node.type.rank();
  if (!builder.constant_value(inputs[1])) return std::nullopt;
  const Ints sizes = builder.sizes(inputs[1]);
  const int64_t matrices = product(std::span(sizes).first(rank - 2));
  if (const auto* conv = node.as<op::Conv>();
      conv != nullptr && (matrices > 1 || conv->groups > 1 || conv->window.has_padding() ||
                          conv->window.strides != Ints(rank - 2, 1)))
    return std::nullopt;
  if (element_count(node.type.shape).typical() / sizes.back() / matrices > kMostRows)
    return std::nullopt;
  const std::optional<Narrowed> narrowed = narrow(builder, inputs[1], {rank - 2}, dtype);
  if (!narrowed) return std::nullopt;
  const Value result = builder.add(op::MatMul{}, {inputs[0], narrowed->weights});
  return narrowed->scales ? builder.apply(Multiply, {result, *narrowed->scales}) : result;
}

std::optional<Value> narrow_table(Builder& builder, const op::Gather& gather, const Values& inputs,
                                  DType dtype) {
  Ints others = iota(0, builder.rank(inputs[0]));
  std::erase(others, gather.axis);
  if (others.empty()) return std::nullopt;
  const std::optional<Narrowed> narrowed = narrow(builder, inputs[0], others, dtype);
  if (!narrowed) return std::nullopt;
  const Value rows =
      builder.cast(builder.add(gather, {narrowed->weights, inputs[1]}), DType::Float32);
  if (!narrowed->scales) return rows;
  return builder.apply(Multiply, {rows, builder.add(gather, {*narrowed->scales, inputs[1]})});
}

}  // namespace

Graph narrow_weights(const Graph& graph, const PassSettings& settings) {
  const DType dtype = settings.weight_type;
  if (dtype == DType::Float32) return graph;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.type.dtype != DType::Float32) return std::nullopt;
    if (const auto* gather = node.as<op::Gather>())
      return narrow_table(rewriter.builder(), *gather, rewriter.mapped_inputs(old), dtype);
    if (node.as<op::MatMul>() == nullptr && node.as<op::Conv>() == nullptr) return std::nullopt;
    return narrow_product(rewriter.builder(), node, rewriter.mapped_inputs(old), dtype);
  });
}

}  // namespace nncc
