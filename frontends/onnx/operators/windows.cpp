#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/compose/windows.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

/// `input` is channels-last. Pads are as given: `auto_pad` is left to the caller.
op::Window read_window(OnnxNode& node, const TensorType& input, const Ints& kernel) {
  const int64_t rank = std::ssize(kernel);
  const auto list = [&](std::string_view name, int64_t length, int64_t absent) {
    const Ints values = node.attribute<Ints>(name).value_or(Ints());
    return values.empty() ? Ints(length, absent) : values;
  };
  const Ints pads = list("pads", 2 * rank, 0);
  require(std::ssize(pads) == 2 * rank, "expected {} pads, and got {}", 2 * rank, pads);
  require(std::ranges::all_of(pads, [](int64_t pad) { return pad >= 0; }), "pads {} are negative",
          pads);
  const op::Window window{list("strides", rank, 1),
                          list("dilations", rank, 1),
                          {pads.begin(), pads.begin() + rank},
                          {pads.begin() + rank, pads.end()}};
  window.check(input, kernel);
  return window;
}

std::string read_auto_pad(OnnxNode& node) {
  return node.word("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// Shares `total` between the two ends of an axis; the odd one goes to the end for SAME_UPPER.
void share_padding(op::Window& window, int64_t axis, int64_t total, const std::string& auto_pad) {
  window.pads_before[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pads_after[axis] = total - window.pads_before[axis];
}

op::Window read_sliding_window(OnnxNode& node, const TensorType& input, const Ints& kernel) {
  op::Window window = read_window(node, input, kernel);
  const std::string auto_pad = read_auto_pad(node);
  for (int64_t axis = 0; auto_pad != "NOTSET" && axis < window.rank(); ++axis) {
    const int64_t same =
        compose::same_padding(window, axis, input.shape[axis + 1].value(), kernel[axis]);
    share_padding(window, axis, auto_pad == "VALID" ? 0 : same, auto_pad);
  }
  return window;
}

Ints read_kernel(OnnxNode& node, const Ints& weights) {
  require(weights.size() >= 3, "the weights have rank {}, and need at least 3", weights.size());
  const Ints kernel(weights.begin() + 2, weights.end());
  const Ints stated = node.attribute<Ints>("kernel_shape").value_or(kernel);
  require(stated == kernel, "kernel_shape is {}, but the weights have {}", stated, kernel);
  return kernel;
}

Value add_bias_and_finish(OnnxNode& node, Value result) {
  Builder& builder = node.builder();
  if (const std::optional<Value> bias = node.optional_input(2);
      bias && !builder.type(*bias).is_empty()) {
    require(builder.shape(*bias) == Shape{builder.shape(result).back()},
            "the bias has shape {}, and there are {} outputs", to_string(builder.shape(*bias)),
            builder.sizes(result).back());
    result = builder.apply(ScalarOp::Add, {result, *bias});
  }
  return compose::to_channels_first(builder, result);
}

Values conv(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const Value weights = node.input(1);
  const Ints kernel = read_kernel(node, builder.sizes(weights));
  const op::Conv conv{read_sliding_window(node, builder.type(x), kernel), node.integer("group", 1)};
  Ints order = iota(2, builder.rank(weights));
  order.insert(order.end(), {1, 0});
  return {add_bias_and_finish(node, builder.add(conv, {x, builder.transpose(weights, order)}))};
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
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim size = builder.shape(x)[axis + 1];
    const int64_t full =
        ((size - 1) * window.strides[axis] + window.span(axis, kernel[axis]) + extra[axis]).value();
    if (!wanted.empty() || auto_pad != "NOTSET") {
      const int64_t automatic = auto_pad == "VALID" ? full : (size * window.strides[axis]).value();
      const int64_t total = full - Dim(wanted.empty() ? automatic : wanted[axis]).value();
      // An output larger than the taps reach grows at its end.
      share_padding(window, axis, std::max<int64_t>(total, 0), auto_pad);
      window.pads_after[axis] += std::min<int64_t>(total, 0);
    }
    window.pads_after[axis] -= extra[axis];
  }
  const Value weights = transposed_conv_weights(builder, node.input(1), conv.groups);
  return {add_bias_and_finish(node, builder.add(conv, {x, weights}))};
}

/// Pads for one more, partial window where ceil_mode asks for it. None may start in the padding.
void round_up_windows(op::Pool& pool, const TensorType& input) {
  op::Window& window = pool.window;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t span = window.span(axis, pool.kernel[axis]);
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

Value pool(OnnxNode& node, op::PoolKind kind) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const auto kernel = node.required<Ints>("kernel_shape");
  op::Pool pool{kind, kernel, read_sliding_window(node, builder.type(x), kernel),
                Ints(kernel.size(), 0)};
  if (node.flag("ceil_mode") && read_auto_pad(node) == "NOTSET")
    round_up_windows(pool, builder.type(x));
  return compose::to_channels_first(builder, builder.add(pool, {x}));
}

Values max_pool(OnnxNode& node) {
  node.ignore("storage_order");  // It concerns only the indices.
  return {pool(node, op::PoolKind::Max)};
}

Values average_pool(OnnxNode& node) {
  return {pool(node, node.flag("count_include_pad") ? op::PoolKind::AverageWithPadding
                                                    : op::PoolKind::Average)};
}

constexpr Operator kOperators[] = {
    {"AveragePool", average_pool},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"MaxPool", max_pool},
};

}  // namespace

std::span<const Operator> window_operators() { return kOperators; }

}  // namespace nncc::onnx_import
