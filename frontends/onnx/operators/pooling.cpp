#include <ranges>
#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/windows.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

/// Pads for one more, partial window where ceil_mode asks for it. None may start in the padding.
void round_up_windows(op::Pool& pool, const TensorType& input) {
  op::Window& window = pool.window;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t span = window.span(axis, pool.kernel[axis]);
    if (!input.shape[axis + 1].is_constant()) {
      const int64_t enough = std::min(window.pads_after[axis] + stride, span) - 1;
      pool.overhang[axis] = std::max<int64_t>(enough - window.pads_after[axis], 0);
      window.pads_after[axis] = enough;
      continue;
    }
    const int64_t input_end = window.pads_before[axis] + input.shape[axis + 1].value();
    const int64_t room = input_end + window.pads_after[axis] - span + stride - 1;
    if (room < 0) continue;
    int64_t last_start = room / stride * stride;
    if (last_start >= input_end) last_start -= stride;
    const int64_t needed = std::max<int64_t>(last_start + span - input_end, 0);
    pool.overhang[axis] = std::max<int64_t>(needed - window.pads_after[axis], 0);
    window.pads_after[axis] = needed;
  }
}

/// `x` is channels-last.
std::pair<op::Pool, compose::Same> read_pool(OnnxNode& node, Value x, op::PoolKind kind) {
  const TensorType type = node.builder().type(x);
  const auto kernel = node.required<Ints>("kernel_shape");
  const auto [window, same] = read_sliding_window(node, type, kernel);
  op::Pool pool{kind, kernel, window, Ints(kernel.size(), 0)};
  if (node.flag("ceil_mode") && read_auto_pad(node) == "NOTSET") round_up_windows(pool, type);
  return {pool, same};
}

/// The number, in the whole channels-first input, of the first element that equals each maximum.
Value places_of_maxima(OnnxNode& node, const compose::WindowTaps& taps, Value x, Value maxima) {
  Builder& builder = node.builder();
  compose::Term pixel{&builder, compose::pixels_of_maxima(builder, taps, x, maxima)};
  if (node.flag("storage_order")) {
    compose::Term reversed = pixel.of(0);
    for (const Dim& size : std::views::reverse(taps.image)) {
      reversed = reversed * pixel.of(size) + pixel.apply(ScalarOp::Remainder, pixel.of(size));
      pixel = pixel / pixel.of(size);
    }
    pixel = reversed;
  }
  const Shape shape = builder.shape(x);
  const auto along = [&](int64_t axis) {
    return compose::Term{&builder,
                         compose::positions(builder, shape[axis], axis, std::ssize(shape))};
  };
  const compose::Term plane = along(0) * pixel.of(shape.back()) + along(std::ssize(shape) - 1);
  return (plane * pixel.of(element_count(taps.image)) + pixel).cast(DType::Int64).value;
}

Values max_pool(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  auto [pool, same] = read_pool(node, x, op::PoolKind::Max);
  Values results = {compose::pool(builder, pool, same, x)};
  node.ignore("storage_order");
  if (node.has_output(1)) {
    const auto taps = compose::WindowTaps::of(pool.window, pool.kernel, same, builder.type(x));
    results.push_back(places_of_maxima(node, taps, x, results[0]));
  }
  for (Value& result : results) result = compose::to_channels_first(builder, result);
  return results;
}

Values average_pool(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const op::PoolKind kind =
      node.flag("count_include_pad") ? op::PoolKind::AverageWithPadding : op::PoolKind::Average;
  const auto [pool, same] = read_pool(node, x, kind);
  return {compose::to_channels_first(builder, compose::pool(builder, pool, same, x))};
}

Values lp_pool(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  auto [pool, same] = read_pool(node, x, op::PoolKind::AverageWithPadding);
  pool.overhang.assign(pool.kernel.size(), 0);
  const auto p = static_cast<double>(node.integer("p", 2));
  const Value means =
      compose::pool(builder, pool, same, builder.apply(Power, builder.apply(Abs, {x}), p));
  const Value sums = builder.apply(Multiply, means, static_cast<double>(product(pool.kernel)));
  return {compose::to_channels_first(builder, builder.apply(Power, sums, 1 / p))};
}

Values max_unpool(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const auto kernel = node.required<Ints>("kernel_shape");
  const op::Window window =
      read_window(node, builder.type(compose::to_channels_last(builder, x)), kernel);
  Shape shape = builder.shape(x);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + kernel[axis] -
                      window.pads_before[axis] - window.pads_after[axis];
  }
  if (node.optional_input(2)) shape = compose::checked_sizes(builder, node.sizes_input(2));
  const Value zeros = builder.broadcast(builder.scalar(x, 0), {element_count(shape)});
  const Value numbers = compose::checked_indices(builder, node.input(1), element_count(shape));
  return {builder.reshape(
      compose::scatter_rows(builder, zeros, numbers, x, compose::Update::Replace), shape)};
}

Values columns_to_image(OnnxNode& node) {
  Builder& builder = node.builder();
  const Shape sizes = builder.shape(node.input(0));
  Shape shape = compose::checked_sizes(builder, node.sizes_input(1));
  const Ints kernel = node.constant_input(2).integers();
  require(sizes.size() == 3 && product(kernel) > 0, "expected columns of rank 3, and got shape {}",
          sizes);
  const Dim channels = sizes[1] / product(kernel);
  shape.insert(shape.begin(), sizes[0]);
  shape.push_back(channels);
  const TensorType type{builder.dtype(node.input(0)), shape};
  const auto taps =
      compose::WindowTaps::of(read_window(node, type, kernel), kernel, compose::Same::No, type);
  const Dim planes = sizes[0] * channels;
  const Dim places = element_count(taps.places);
  const Value columns = builder.expect(node.input(0), {sizes[0], sizes[1], places});
  const Value updates =
      builder.transpose(builder.reshape(columns, {planes, product(kernel), places}), {1, 2, 0});
  const Value sums = compose::scatter_rows(
      builder, builder.broadcast(builder.scalar(updates, 0), {element_count(taps.image), planes}),
      taps.pixels(builder), updates, compose::Update::Add);
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return {builder.reshape(builder.transpose(sums, {1, 0}), shape)};
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", average_pool}, {"Col2Im", columns_to_image}, {"LpPool", lp_pool},
    {"MaxPool", max_pool},         {"MaxUnpool", max_unpool},
};

}  // namespace

std::span<const Operator> pooling_operators() { return kPoolingOperators; }

Value average_as_onnx_runtime(OnnxNode& node, Value x) {
  const op::PoolKind kind =
      node.flag("count_include_pad") ? op::PoolKind::AverageWithPadding : op::PoolKind::Average;
  auto [pool, same] = read_pool(node, x, kind);
  if (node.flag("ceil_mode") && read_auto_pad(node) == "VALID")
    round_up_windows(pool, node.builder().type(x));
  pool.overhang.assign(pool.kernel.size(), 0);
  return compose::pool(node.builder(), pool, same, x);
}

}  // namespace nncc::onnx_import
