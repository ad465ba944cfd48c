#include <algorithm>
#include <cmath>

#include "frontends/onnx/operators.h"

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
  return {
      builder.broadcast(builder.reshape(element, {}), to_shape(node.constant_input(0).integers()))};
}

Values shape(OnnxNode& node) {
  const Ints sizes = node.builder().sizes(node.input(0));
  const int64_t rank = std::ssize(sizes);
  const auto position = [&](std::string_view name, int64_t absent) {
    const int64_t given = node.integer(name, absent);
    return sizes.begin() + std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto start = position("start", 0);
  return {node.builder().constant(Tensor::list({start, std::max(start, position("end", rank))}))};
}

Values size(OnnxNode& node) {
  return {node.builder().constant(
      Tensor::list({product(node.builder().sizes(node.input(0)))}).reshaped({}))};
}

Values range(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("stash_type");
  const auto scalar = [&](size_t index) { return node.real_input(index); };
  require(scalar(2) != 0, "the step is 0");
  const int64_t count = std::max<int64_t>(
      saturate_to_integer(std::ceil((scalar(1) - scalar(0)) / scalar(2)), DType::Int64), 0);
  const DType dtype = builder.dtype(node.input(0));
  check_limits({dtype, {count}});
  const Value steps = builder.constant(Tensor::of_integers(dtype, {count}, iota(0, count)));
  const Value offsets =
      builder.apply(ScalarOp::Multiply, {steps, builder.reshape(node.input(2), {})});
  return {builder.apply(ScalarOp::Add, {offsets, builder.reshape(node.input(0), {})})};
}

/// Exporters leave these where a shape decides what to do.
Values known_branch(OnnxNode& node) {
  const bool holds = node.real_input(0) != 0;
  node.ignore(holds ? "else_branch" : "then_branch");
  return node.import_branch(holds ? "then_branch" : "else_branch");
}

constexpr Operator kOperators[] = {
    {"Constant", constant},          {"ConstantOfShape", constant_of_shape},
    {"If", known_branch, kOwnTypes}, {"Range", range},
    {"Shape", shape, kOwnTypes},     {"Size", size, kOwnTypes},
};

}  // namespace

std::span<const Operator> constant_operators() { return kOperators; }

}  // namespace nncc::onnx_import
