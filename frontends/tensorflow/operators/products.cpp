#include "frontends/compose/einsum.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

Value matrix_product(Node& node, std::string_view left_flag, std::string_view right_flag) {
  Builder& builder = node.builder();
  const auto matrix = [&](size_t index, std::string_view flag) {
    const Value x = node.input(index);
    require(builder.rank(x) >= 2, "expected matrices, and got rank {}", builder.rank(x));
    return node.flag(flag) ? compose::swap_last_axes(builder, x) : x;
  };
  return builder.matmul(matrix(0, left_flag), matrix(1, right_flag));
}

Values matmul(Node& node) {
  return {add_fused_operations(node, matrix_product(node, "transpose_a", "transpose_b"))};
}

Values batch_matmul(Node& node) {
  const Value result = matrix_product(node, "adj_x", "adj_y");
  const DType dtype = node.builder().dtype(result);
  require(node.is_quantized() || node.result_type("Tout", dtype) == dtype,
          "a result of a wider type is not supported");
  return {result};
}

Values fully_connected(Node& node) {
  Builder& builder = node.builder();
  const Value weights = node.input(1);
  require(builder.rank(weights) == 2, "the weights have rank {}, and need 2",
          builder.rank(weights));
  return {connect_fully(node, builder.shape(weights)[1], [&](Value x) {
    return builder.matmul(x, compose::swap_last_axes(builder, weights));
  })};
}

Values einsum(Node& node) {
  return {
      compose::einsum(node.builder(), node.required<std::string>("equation"), node.all_inputs())};
}

Values cross(Node& node) {
  Builder& builder = node.builder();
  const int64_t last = normalize_axis(-1, builder.rank(node.input(0)));
  require(builder.shape(node.input(0)) == builder.shape(node.input(1)),
          "its operands differ in shape");
  const Values a = compose::split(builder, node.input(0), last, {1, 1, 1});
  const Values b = compose::split(builder, node.input(1), last, {1, 1, 1});
  const auto determinant = [&](int i, int j) {
    return builder.apply(
        Subtract, {builder.apply(Multiply, {a[i], b[j]}), builder.apply(Multiply, {a[j], b[i]})});
  };
  return {builder.concat({determinant(1, 2), determinant(2, 0), determinant(0, 1)}, last)};
}

constexpr Operator kProductOperators[] = {
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", "BATCH_MATMUL", batch_matmul},
    {"Cross", "", cross},
    {"Einsum", "", einsum},
    {"", "FULLY_CONNECTED", fully_connected},
    {"MatMul _FusedMatMul", "", matmul},
};

}  // namespace

std::span<const Operator> product_operators() { return kProductOperators; }

Value connect_fully(Node& node, const Dim& depth, const std::function<Value(Value)>& multiply) {
  Builder& builder = node.builder();
  require(node.integer("weights_format", 0) == 0, "shuffled weights are not supported");
  Value x = node.input(0);
  if (!node.flag("keep_num_dims")) x = compose::reshape_inferring(builder, x, {-1, depth});
  const Value result = multiply(x);
  const std::optional<Value> bias = node.optional_input(2);
  return bias ? builder.apply(Add, {result, *bias}) : result;
}

}  // namespace nncc::tensorflow
