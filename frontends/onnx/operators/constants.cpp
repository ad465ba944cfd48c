#include <algorithm>

#include "frontends/onnx/operators.h"

#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"

namespace nncc::onnx_import {
namespace {

Tensor constant_value(OnnxNode& node) {
  if (auto value = node.attribute<Tensor>("value")) return *value;
  if (auto value = node.attribute<Tensor>("sparse_value")) return *value;
  if (auto value = node.attribute<double>("value_float"))
    return Tensor::scalar(DType::Float32, *value);
  if (auto value = node.attribute<int64_t>("value_int")) return Tensor::list({*value}).reshaped({});
  if (auto values = node.attribute<Ints>("value_ints")) return Tensor::list(*values);
  if (auto values = node.attribute<std::vector<double>>("value_floats")) {
    return Tensor::of_reals(DType::Float32, {std::ssize(*values)}, *values);
  }
  fail("it has no numeric value");
}

Values constant(OnnxNode& node) { return {node.builder().constant(constant_value(node))}; }

Values constant_of_shape(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value element =
      builder.constant(node.attribute<Tensor>("value").value_or(Tensor::scalar(DType::Float32, 0)));
  return {builder.broadcast(builder.reshape(element, {}),
                            compose::checked_sizes(builder, node.sizes_input(0)))};
}

Values shape(OnnxNode& node) {
  const Shape sizes = node.builder().shape(node.input(0));
  const int64_t rank = std::ssize(sizes);
  const auto position = [&](std::string_view name, int64_t absent) {
    const int64_t given = node.integer(name, absent);
    return sizes.begin() + std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto start = position("start", 0);
  const Formulas part(start, std::max(start, position("end", rank)));
  return {node.builder().integers(DType::Int64, {std::ssize(part)}, part)};
}

Values size(OnnxNode& node) {
  Builder& builder = node.builder();
  return {builder.integers(DType::Int64, {}, {element_count(builder.shape(node.input(0)))})};
}

Values range(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("stash_type");
  if (const auto steps = compose::range(builder, node.input(0), node.input(1), node.input(2)))
    return {*steps};
  size_t open = 0;
  while (open < 2 && builder.constant_value(node.input(open))) ++open;
  throw node.unbounded(open);
}

constexpr Operator kConstantOperators[] = {
    {"Constant", constant},    {"ConstantOfShape", constant_of_shape},
    {"Range", range},          {"Shape", shape, kOwnTypes},
    {"Size", size, kOwnTypes},
};

}  // namespace

std::span<const Operator> constant_operators() { return kConstantOperators; }

}  // namespace nncc::onnx_import
