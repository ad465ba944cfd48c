#include <algorithm>
#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/quantization/blocks.h"

namespace nncc {
namespace {

using enum ScalarOp;

/// With more rows than this even at its least, a product waits for arithmetic and not for its
/// weights.
constexpr int64_t kMostRows = 32;
/// Smaller weights stay in cache, and would not make a library smaller by much.
constexpr int64_t kLeastWeights = 4096;

struct Narrowed {
  Value weights;
  /// Of int8: one for all the weights along an axis.
  std::optional<Value> scales;
};

/// Not if they are not constant, are few, or do not fit.
bool can_narrow(const Builder& builder, Value weights, DType dtype) {
  const std::optional<Tensor> known = builder.constant_value(weights);
  const float limit = dtype == DType::Float16 ? 65504 : std::numeric_limits<float>::max() / 2;
  return known && known->dtype() == DType::Float32 && known->count() >= kLeastWeights &&
         std::ranges::all_of(known->elements<float>(),
                             [&](float x) { return std::abs(x) <= limit; });
}

std::optional<Narrowed> narrow(Builder& builder, Value weights, const Ints& shared_axes,
                               DType dtype) {
  if (!can_narrow(builder, weights, dtype)) return std::nullopt;
  if (dtype == DType::Float16) return Narrowed{builder.cast(weights, dtype)};
  const Value largest = builder.reduce(Max, builder.apply(Abs, {weights}), shared_axes);
  const Value scales = builder.apply(Max, builder.apply(Divide, largest, INT8_MAX),
                                     std::numeric_limits<float>::min());
  const Value zero = builder.constant(Tensor::scalar(dtype, 0));
  return Narrowed{builder.pointwise(op::Quantize{}, {weights, scales, zero}), scales};
}

/// A matmul, or a convolution that is the same as one.
bool is_matrix_product(const Graph& graph, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (conv == nullptr) return node.as<op::MatMul>() != nullptr;
  const Ints ones(conv->window.rank(), 1);
  return op::kernel_of(graph[node.inputs[1]].type) == ones && conv->groups == 1 &&
         !conv->window.has_padding() && conv->window.strides == ones;
}

std::optional<Value> narrow_product(Builder& builder, const Node& node, const Values& inputs,
                                    DType dtype) {
  const int64_t rank = node.type.rank();
  if (!builder.constant_value(inputs[1])) return std::nullopt;
  const Ints sizes = builder.sizes(inputs[1]);
  const int64_t matrices = product(std::span(sizes).first(rank - 2));
  if (element_count(node.type.shape).lowest() / sizes.back() / matrices > kMostRows)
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

/// A table and a product with its transpose get the same codes, so the library stores them once.
class BlockRounder {
 public:
  explicit BlockRounder(int64_t bits) : bits_(bits) {}

  std::optional<Value> multiply(Builder& builder, const Values& inputs) {
    if (!can_narrow(builder, inputs[1], DType::Int8)) return std::nullopt;
    const Ints sizes = builder.sizes(inputs[1]);
    const Shape matrix = {sizes.end()[-2], sizes.back()};
    if (element_count(matrix) != product(sizes)) return std::nullopt;
    const Value rows = builder.transpose(builder.reshape(inputs[1], matrix), {1, 0});
    return multiply_by_rows(builder, inputs[0], rounded(builder, rows), false);
  }

  std::optional<Value> look_up(Builder& builder, const op::Gather& gather, const Values& inputs) {
    if (gather.axis != 0 || builder.rank(inputs[0]) != 2 ||
        !can_narrow(builder, inputs[0], DType::Int8))
      return std::nullopt;
    return builder.slice(look_up_rows(builder, rounded(builder, inputs[0]), inputs[1]), -1, 0,
                         builder.shape(inputs[0])[1]);
  }

 private:
  const quantization::BlockMatrix& rounded(Builder& builder, Value rows) {
    if (!matrices_.contains(rows)) {
      matrices_[rows] = quantization::BlockMatrix::nearest_to(
          builder, builder.constant_value(rows).value(), bits_);
    }
    return matrices_.at(rows);
  }

  int64_t bits_;
  std::map<Value, quantization::BlockMatrix> matrices_;
};

}  // namespace

Graph narrow_weights(const Graph& graph, const PassSettings& settings) {
  const WeightType type = settings.weight_type;
  if (type == WeightType::Float32) return graph;
  const bool has_blocks =
      type == WeightType::Int4 || (type == WeightType::Int8 && settings.precision == DType::Int8);
  const DType dtype = type == WeightType::Float16 ? DType::Float16 : DType::Int8;
  BlockRounder blocks(type == WeightType::Int4 ? 4 : (settings.target.prefers_seven_bits ? 7 : 8));
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.type.dtype != DType::Float32) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Values inputs = rewriter.mapped_inputs(old);
    if (const auto* gather = node.as<op::Gather>()) {
      return has_blocks ? blocks.look_up(builder, *gather, inputs)
                        : narrow_table(builder, *gather, inputs, dtype);
    }
    if (!is_matrix_product(graph, node)) return std::nullopt;
    return has_blocks ? blocks.multiply(builder, inputs)
                      : narrow_product(builder, node, inputs, dtype);
  });
}

}  // namespace nncc
