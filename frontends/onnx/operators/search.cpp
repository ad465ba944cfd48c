// Operators whose results have sizes that the data decide.
#include "frontends/compose/search.h"
#include <limits>
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Values non_zero(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value found = compose::non_zero_coordinates(builder, node.input(0));
  return {builder.cast(builder.transpose(found, {1, 0}), DType::Int64)};
}

/// The input and the node's axis, or else the input as one vector.
std::pair<Value, int64_t> along_axis(OnnxNode& node) {
  const Value x = node.input(0);
  if (node.attribute<int64_t>("axis")) return {x, node.axis(x, 0)};
  return {compose::reshape_inferring(node.builder(), x, {-1}), 0};
}

Values compress(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto [x, axis] = along_axis(node);
  require(builder.rank(node.input(1)) == 1, "its condition is no vector");
  return {builder.gather(x, compose::non_zero_positions(builder, node.input(1)), axis)};
}

Values unique(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto [x, axis] = along_axis(node);
  const compose::Distinct distinct = compose::distinct_rows(
      builder, compose::move_axis(builder, x, axis, 0), node.flag("sorted", true));
  Values results = {compose::move_axis(builder, distinct.values, 0, axis)};
  for (const Value numbers : {distinct.firsts, distinct.inverse, distinct.counts})
    results.push_back(builder.cast(numbers, DType::Int64));
  return results;
}

Values non_max_suppression(OnnxNode& node) {
  Builder& builder = node.builder();
  Value boxes = node.input(0);
  require(builder.rank(boxes) == 3, "its boxes have the shape {}", builder.shape(boxes));
  if (node.flag("center_point_box")) {
    const Values parts = compose::split(builder, boxes, 2, {2, 2});
    const Values centre_and_half = {parts[0], builder.apply(Multiply, parts[1], 0.5)};
    boxes = builder.concat(
        {builder.apply(Subtract, centre_and_half), builder.apply(Add, centre_and_half)}, 2);
  }
  const auto scalar = [&](size_t index, DType dtype, double absent) {
    const std::optional<Value> given = node.optional_input(index);
    return given && !builder.type(*given).is_empty()
               ? builder.reshape(*given, {})
               : builder.constant(Tensor::scalar(dtype, absent));
  };
  const Dim count = compose::clamped_integers(builder, scalar(2, DType::Int64, 0), 0,
                                              builder.shape(boxes)[1].highest())[0];
  const Value kept = compose::suppress(
      builder, {node.input(1), boxes, count,
                scalar(4, DType::Float32, -std::numeric_limits<double>::infinity()),
                scalar(3, DType::Float32, 0)});
  const Value is_box = builder.apply(Less, {builder.scalar(kept, -1), kept});
  const Value found = compose::non_zero_coordinates(builder, is_box);
  const Value numbers = builder.add(op::Gather{0}, {compose::merge_leading_axes(builder, kept, 3),
                                                    compose::non_zero_positions(builder, is_box)});
  return {builder.cast(
      builder.concat({builder.slice(found, 1, 0, 2), compose::insert_axes(builder, numbers, {1})},
                     1),
      DType::Int64)};
}

constexpr Operator kSearchOperators[] = {{"Compress", compress},
                                         {"NonMaxSuppression", non_max_suppression},
                                         {"NonZero", non_zero},
                                         {"Unique", unique}};

}  // namespace

std::span<const Operator> search_operators() { return kSearchOperators; }

}  // namespace nncc::onnx_import
