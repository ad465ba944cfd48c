#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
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

Ints spatial_sizes(const Shape& channels_last) {
  return to_sizes({channels_last.begin() + 1, channels_last.end() - 1});
}

/// int32 [taps, places]: the element of an image that each tap is on, or -1 in the padding.
Value tap_numbers(Builder& builder, const op::Window& window, const Ints& kernel,
                  const Ints& places, const Ints& image, const Ints& strides) {
  std::vector<Tensor> axes;
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    axes.push_back(tap_positions(window, kernel, places, axis));
  const auto make = [=](std::span<const Tensor> by_axis) {
    Ints numbers(by_axis[0].count(), 0);
    for (size_t axis = 0; axis < by_axis.size(); ++axis) {
      const std::span<const int32_t> positions = by_axis[axis].elements<int32_t>();
      for (size_t i = 0; i < numbers.size(); ++i) {
        const bool is_inside = numbers[i] >= 0 && positions[i] >= 0 && positions[i] < image[axis];
        numbers[i] = is_inside ? numbers[i] + positions[i] * strides[axis] : -1;
      }
    }
    return Tensor::of_integers(DType::Int32, by_axis[0].sizes(), numbers);
  };
  return builder.constant(Tensor::computed(axes[0].type(), axes, make));
}

/// The number, in the whole channels-first input, of the first element that equals each maximum.
Value places_of_maxima(OnnxNode& node, const op::Pool& pool, Value x, Value maxima) {
  Builder& builder = node.builder();
  const Ints image = spatial_sizes(builder.shape(x));
  const Ints places = spatial_sizes(builder.shape(maxima));
  const int64_t batch = builder.sizes(x).front();
  const int64_t channels = builder.sizes(x).back();
  const auto numbers_by = [&](const Ints& strides) {
    return tap_numbers(builder, pool.window, pool.kernel, places, image, strides);
  };
  const Value numbers = numbers_by(dense_strides(image));
  const Value taps =
      builder.add(op::Gather{1}, {builder.reshape(x, {batch, product(image), channels}), numbers});
  const Value is_maximum = builder.apply(
      And,
      {builder.apply(Equal, {taps, builder.reshape(maxima, {batch, 1, product(places), channels})}),
       compose::insert_axes(builder, builder.apply(Less, {builder.scalar(numbers, -1), numbers}),
                            {-1})});
  const Value first =
      compose::position_of_extreme(builder, builder.cast(is_maximum, DType::Int32), Max, 1, false);

  Ints strides = dense_strides(image);
  if (node.flag("storage_order")) {
    for (size_t axis = 0; axis < image.size(); ++axis)
      strides[axis] = product(std::span(image).first(axis));
  }
  const Value entry =
      builder.apply(Add, {builder.apply(Multiply, first, static_cast<double>(product(places))),
                          compose::positions(builder, product(places), 0, 2)});
  const Value within = builder.add(
      op::Gather{0}, {compose::merge_leading_axes(builder, numbers_by(strides), 2), entry});
  const Value plane =
      builder.reshape(compose::positions(builder, batch * channels, 0, 1), {batch, 1, 1, channels});
  const Value found = builder.apply(
      Add, {within, builder.apply(Multiply, plane, static_cast<double>(product(image)))});
  return builder.reshape(builder.cast(found, DType::Int64), builder.shape(maxima));
}

Values max_pool(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  auto [pool, same] = read_pool(node, x, op::PoolKind::Max);
  Values results = {compose::pool(builder, pool, same, x)};
  node.ignore("storage_order");
  if (node.has_output(1)) {
    compose::pad_to_same(builder, x, pool.window, pool.kernel, same, builder.scalar(x, 0));
    results.push_back(places_of_maxima(node, pool, x, results[0]));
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
  const Ints sizes = builder.sizes(node.input(0));
  const Ints image = node.constant_input(1).integers();
  const Ints kernel = node.constant_input(2).integers();
  require(sizes.size() == 3 && product(kernel) > 0, "expected columns of rank 3, and got shape {}",
          sizes);
  const int64_t channels = sizes[1] / product(kernel);
  Shape shape = to_shape(image);
  shape.insert(shape.begin(), sizes[0]);
  shape.emplace_back(channels);
  const TensorType type{builder.dtype(node.input(0)), shape};
  const op::Window window = read_window(node, type, kernel);
  const Ints places = spatial_sizes(window.slide(type, kernel, channels));
  const int64_t planes = sizes[0] * channels;
  const Value updates = builder.transpose(
      builder.reshape(node.input(0), {planes, product(kernel), product(places)}), {1, 2, 0});
  const Value sums = compose::scatter_rows(
      builder, builder.broadcast(builder.scalar(updates, 0), {product(image), planes}),
      tap_numbers(builder, window, kernel, places, image, dense_strides(image)), updates,
      compose::Update::Add);
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return {builder.reshape(builder.transpose(sums, {1, 0}), shape)};
}

constexpr Operator kOperators[] = {
    {"AveragePool", average_pool}, {"Col2Im", columns_to_image}, {"LpPool", lp_pool},
    {"MaxPool", max_pool},         {"MaxUnpool", max_unpool},
};

}  // namespace

std::span<const Operator> pooling_operators() { return kOperators; }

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
