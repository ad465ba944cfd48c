#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/windows.h"

namespace nncc::onnx_import {
namespace {

Value add_bias_and_finish(OnnxNode& node, Value result) {
  Builder& builder = node.builder();
  if (const std::optional<Value> bias = node.optional_input(2);
      bias && !builder.type(*bias).is_empty()) {
    require(builder.shape(*bias) == Shape{builder.shape(result).back()},
            "the bias has shape {}, and there are {} outputs", to_string(builder.shape(*bias)),
            builder.shape(result).back());
    result = builder.apply(ScalarOp::Add, {result, *bias});
  }
  return compose::to_channels_first(builder, result);
}

Values conv(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const Value weights = node.input(1);
  const Ints kernel = read_kernel(node, builder.sizes(weights));
  const auto [window, same] = read_sliding_window(node, builder.type(x), kernel);
  Ints order = iota(2, builder.rank(weights));
  order.insert(order.end(), {1, 0});
  return {add_bias_and_finish(node, compose::convolve(builder, {window, node.integer("group", 1)},
                                                      same, x, builder.transpose(weights, order)))};
}

/// From [channels, outputs / groups, kernel...] to [kernel..., channels / groups, outputs].
Value transposed_conv_weights(Builder& builder, Value weights, int64_t groups) {
  const Ints sizes = builder.sizes(weights);
  require(groups >= 1 && sizes[0] % groups == 0, "{} input channels cannot form {} groups",
          sizes[0], groups);
  Ints shape(sizes.begin() + 2, sizes.end());
  const Value grouped =
      builder.reshape(weights, {groups, sizes[0] / groups, sizes[1], product(shape)});
  shape.insert(shape.end(), {sizes[0] / groups, checked_multiply(sizes[1], groups)});
  return builder.reshape(builder.transpose(grouped, {3, 1, 0, 2}), to_shape(shape));
}

Values conv_transpose(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const Ints kernel = read_kernel(node, builder.sizes(node.input(1)));
  op::TransposedConv conv{read_window(node, builder.type(x), kernel), node.integer("group", 1)};
  op::Window& window = conv.window;
  const std::string auto_pad = read_auto_pad(node);
  const Ints extra = node.attribute<Ints>("output_padding").value_or(Ints(kernel.size(), 0));
  Ints wanted = node.attribute<Ints>("output_shape").value_or(Ints());
  if (wanted.size() == kernel.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  require(extra.size() == kernel.size() && (wanted.empty() || wanted.size() == kernel.size()),
          "output_padding and output_shape need one size per spatial axis");
  const auto is_size = [](int64_t size) { return size >= 0 && size <= kMaxElements; };
  require(std::ranges::all_of(extra, is_size), "output_padding {} is out of range", extra);
  require(std::ranges::all_of(wanted, is_size), "output_shape {} is out of range", wanted);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim size = builder.shape(x)[axis + 1];
    const Formula full =
        (size - 1) * window.strides[axis] + window.span(axis, kernel[axis]) + extra[axis];
    if (!wanted.empty() || auto_pad != "NOTSET") {
      const Formula automatic = auto_pad == "VALID" ? full : size * window.strides[axis];
      const int64_t total = (full - Dim(wanted.empty() ? automatic : wanted[axis])).value();
      // An output larger than the taps reach grows at its end.
      share_padding(window, axis, std::max<int64_t>(total, 0), auto_pad);
      window.pads_after[axis] += std::min<int64_t>(total, 0);
    }
    window.pads_after[axis] -= extra[axis];
  }
  const Value weights = transposed_conv_weights(builder, node.input(1), conv.groups);
  return {add_bias_and_finish(node, builder.add(conv, {x, weights}))};
}

constexpr Operator kConvolutionOperators[] = {{"Conv", conv}, {"ConvTranspose", conv_transpose}};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace nncc::onnx_import
