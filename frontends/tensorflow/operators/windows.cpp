#include <algorithm>

#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"
#include "frontends/compose/windows.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// Reads the window of a node in either dialect and either layout.
class Windowed {
 public:
  Windowed(Node& node, size_t input)
      : node_(node), builder_(node.builder()), is_first_(has_channels_first(node)) {
    x_ = is_first_ ? compose::to_channels_last(builder_, node.input(input)) : node.input(input);
    require(rank() == 2 || rank() == 3, "expected rank 4 or 5, and got rank {}", builder_.rank(x_));
  }

  /// Channels-last.
  Value input() const { return x_; }
  int64_t rank() const { return builder_.rank(x_) - 2; }
  Value in_own_layout(Value result) const {
    return is_first_ ? compose::to_channels_first(builder_, result) : result;
  }

  /// Of a list with an entry for every axis, or `width` for each, those of the spatial axes.
  template <typename List>
  List spatial_part(const List& all, int64_t width = 1) const {
    require(std::ssize(all) == width * (rank() + 2), "{} does not have {} entries", all,
            width * (rank() + 2));
    const auto first = all.begin() + width * (is_first_ ? 2 : 1);
    return {first, first + width * rank()};
  }

  /// The same, where the batch and the channels must have `neutral`.
  Ints only_spatial(const Ints& all, int64_t neutral, int64_t width = 1) const {
    const Ints spatial = spatial_part(all, width);
    require(std::ranges::count(all, neutral) - std::ranges::count(spatial, neutral) == 2 * width,
            "a window across the batch or the channels, as in {}, is not supported", all);
    return spatial;
  }

  /// TensorFlow has one list, and TFLite an option for each axis, such as "stride_h". All default
  /// to 1.
  Ints per_axis(std::string_view list, std::string_view option) const {
    if (!node_.is_lite()) {
      const std::optional<Ints> all = node_.attribute<Ints>(list);
      return all ? only_spatial(*all, 1) : Ints(rank(), 1);
    }
    Ints values;
    for (const char axis : std::string_view("dhw").substr(3 - rank())) {
      const int64_t value = node_.integer(fmt::format("{}_{}", option, axis), 0);
      values.push_back(value != 0 ? value : 1);
    }
    return values;
  }

  compose::Same same() const {
    return padding() == "SAME" ? compose::Same::OddLast : compose::Same::No;
  }

  /// With no padding where that is SAME.
  op::Window window(const Ints& strides, const Ints& kernel) const {
    op::Window window{strides, per_axis("dilations", "dilation"), Ints(rank(), 0), Ints(rank(), 0)};
    window.check(builder_.type(x_), kernel);
    const Ints given = node_.attribute<Ints>("explicit_paddings").value_or(Ints());
    for (int64_t axis = 0; axis < rank() && padding() == "EXPLICIT"; ++axis) {
      window.pads_before[axis] = only_spatial(given, 0, 2)[2 * axis];
      window.pads_after[axis] = only_spatial(given, 0, 2)[2 * axis + 1];
    }
    return window;
  }

  /// With all the padding for sliding over `sizes`, which are spatial.
  op::Window window_over(const Shape& sizes, const Ints& kernel) const {
    op::Window padded = window(strides(), kernel);
    for (int64_t axis = 0; axis < rank() && padding() == "SAME"; ++axis) {
      const int64_t total = compose::same_padding(padded, axis, sizes[axis], kernel[axis]).value();
      padded.pads_before[axis] = total / 2;
      padded.pads_after[axis] = total - total / 2;
    }
    return padded;
  }

  Ints strides() const { return per_axis("strides", "stride"); }

  /// An input that holds weights, whose rank is checked.
  Value weights(size_t index) const {
    const Value value = node_.input(index);
    require(builder_.rank(value) == builder_.rank(x_), "the weights have rank {}, and need {}",
            builder_.rank(value), builder_.rank(x_));
    return value;
  }

 private:
  std::string padding() const { return node_.word("padding", {"SAME", "VALID", "EXPLICIT"}); }

  Node& node_;
  Builder& builder_;
  bool is_first_;
  Value x_;
};

/// TFLite has the bias as an operand.
Values finish(Node& node, const Windowed& windowed, Value result, size_t bias_index) {
  const std::optional<Value> bias = node.is_lite() ? node.optional_input(bias_index) : std::nullopt;
  if (bias) result = node.builder().apply(Add, {result, *bias});
  return {windowed.in_own_layout(add_fused_operations(node, result))};
}

/// `weights` are [kernel..., channels / groups, outputs].
Values convolve(Node& node, const Windowed& windowed, Value weights) {
  Builder& builder = node.builder();
  const int64_t channels = builder.shape(windowed.input()).back().value();
  const int64_t per_group = builder.sizes(weights).end()[-2];
  require(per_group > 0 && channels % per_group == 0,
          "the input has {} channels, and the weights are for {}", channels, per_group);
  const op::Conv conv{windowed.window(windowed.strides(), op::kernel_of(builder.type(weights))),
                      channels / per_group};
  return finish(node, windowed,
                compose::convolve(builder, conv, windowed.same(), windowed.input(), weights), 2);
}

Values conv(Node& node) {
  const Windowed windowed(node, 0);
  const Value weights = windowed.weights(1);
  // Only TFLite's 2-D weights have their outputs first.
  const bool has_outputs_first = node.is_lite() && windowed.rank() == 2;
  return convolve(node, windowed,
                  has_outputs_first ? compose::move_axis(node.builder(), weights, 0, 3) : weights);
}

Values depthwise_conv(Node& node) {
  Builder& builder = node.builder();
  const Windowed windowed(node, 0);
  const Ints sizes = builder.sizes(windowed.weights(1));
  require(node.is_lite() || sizes[2] == builder.shape(windowed.input()).back(),
          "the weights, of shape {}, are for another number of channels", sizes);
  const Ints shape = node.is_lite() ? Ints{sizes[1], sizes[2], 1, sizes[3]}
                                    : Ints{sizes[0], sizes[1], 1, sizes[2] * sizes[3]};
  return convolve(node, windowed, builder.reshape(node.input(1), to_shape(shape)));
}

/// To [kernel..., inputs, outputs], from TensorFlow's [kernel..., outputs, inputs] or TFLite's 2-D
/// [outputs, kernel..., inputs].
Value transposed_weights(Node& node, const Windowed& windowed) {
  const Value weights = windowed.weights(1);
  return node.is_lite() && windowed.rank() == 2 ? compose::move_axis(node.builder(), weights, 0, 3)
                                                : compose::swap_last_axes(node.builder(), weights);
}

/// `window` has the pads before; those after follow from the `wanted` spatial sizes.
Value spread(Builder& builder, Value x, Value weights, op::Window window, const Shape& wanted) {
  const Ints kernel = op::kernel_of(builder.type(weights));
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Formula full =
        (builder.shape(x)[axis + 1] - 1) * window.strides[axis] + window.span(axis, kernel[axis]);
    window.pads_after[axis] = (full - wanted[axis]).value() - window.pads_before[axis];
  }
  return builder.add(op::TransposedConv{window}, {x, weights});
}

/// The gradient of a convolution with respect to its input, whose shape is given.
Values transposed_conv(Node& node) {
  Builder& builder = node.builder();
  const Windowed windowed(node, 2);
  const Value weights = transposed_weights(node, windowed);
  const Shape given = node.shape_input(0);
  check_limits({DType::Float32, given});
  const Shape wanted = std::ssize(given) == windowed.rank() ? given : windowed.spatial_part(given);
  const op::Window window = windowed.window_over(wanted, op::kernel_of(builder.type(weights)));
  return finish(node, windowed, spread(builder, windowed.input(), weights, window, wanted), 3);
}

/// MediaPipe's own. It pads as a convolution over its input would, and not one over its result.
Values transposed_conv_with_bias(Node& node) {
  Builder& builder = node.builder();
  const Windowed windowed(node, 0);
  const Value weights = transposed_weights(node, windowed);
  const op::Window window = windowed.window_over(
      windowed.spatial_part(builder.shape(node.input(0))), op::kernel_of(builder.type(weights)));
  return finish(node, windowed,
                builder.add(op::TransposedConv{window}, {windowed.input(), weights}), 2);
}

Value pooled(Node& node, const Windowed& windowed, op::PoolKind kind, Value x) {
  // MaxPoolV2 has as inputs what the others have as attributes.
  const bool has_inputs = node.optional_input(1).has_value();
  const Ints kernel = has_inputs ? windowed.only_spatial(node.ints_input(1), 1)
                                 : windowed.per_axis("ksize", "filter");
  const Ints strides =
      has_inputs ? windowed.only_spatial(node.ints_input(2), 1) : windowed.strides();
  const op::Pool pool{kind, kernel, windowed.window(strides, kernel), Ints(kernel.size(), 0)};
  return windowed.in_own_layout(compose::pool(node.builder(), pool, windowed.same(), x));
}

template <op::PoolKind kKind>
Values pool(Node& node) {
  const Windowed windowed(node, 0);
  return {pooled(node, windowed, kKind, windowed.input())};
}

Values root_mean_square_pool(Node& node) {
  const Windowed windowed(node, 0);
  const Value squares = compose::square(node.builder(), windowed.input());
  return {node.builder().apply(Sqrt, {pooled(node, windowed, op::PoolKind::Average, squares)})};
}

Values pool_with_argmax(Node& node) {
  Builder& builder = node.builder();
  const Windowed windowed(node, 0);
  const Value x = windowed.input();
  const Ints kernel = windowed.per_axis("ksize", "");
  const auto taps = compose::WindowTaps::of(windowed.window(windowed.strides(), kernel), kernel,
                                            windowed.same(), builder.type(x));
  const Value maxima = pooled(node, windowed, op::PoolKind::Max, x);
  const Shape shape = builder.shape(x);
  const auto along = [&](int64_t axis) {
    return compose::Term{&builder,
                         compose::positions(builder, shape[axis], axis, std::ssize(shape))};
  };
  compose::Term pixel{&builder, compose::pixels_of_maxima(builder, taps, x, maxima)};
  if (node.flag("include_batch_in_index"))
    pixel = pixel + along(0) * pixel.of(element_count(taps.image));
  return {maxima, (pixel * pixel.of(shape.back()) + along(std::ssize(shape) - 1))
                      .cast(node.result_type("Targmax", DType::Int64))
                      .value};
}

Values extract_patches(Node& node) {
  Builder& builder = node.builder();
  const Windowed windowed(node, 0);
  const Value x = windowed.input();
  const Ints kernel = windowed.per_axis("ksizes", "");
  op::Window window = windowed.window(windowed.strides(), kernel);
  window.dilations = windowed.per_axis("rates", "");
  const auto taps = compose::WindowTaps::of(window, kernel, windowed.same(), builder.type(x));
  Shape shape = taps.places;
  shape.insert(shape.begin(), builder.shape(x)[0]);
  shape.emplace_back(product(kernel) * builder.shape(x).back());
  return {builder.reshape(compose::patches(builder, taps, x, builder.scalar(x, 0)), shape)};
}

constexpr Operator kWindowOperators[] = {
    {"AvgPool AvgPool3D", "AVERAGE_POOL_2D", pool<op::PoolKind::Average>},
    {"Conv2D Conv3D _FusedConv2D", "CONV_2D CONV_3D", conv},
    {"Conv2DBackpropInput Conv3DBackpropInputV2", "CONV_3D_TRANSPOSE TRANSPOSE_CONV",
     transposed_conv},
    {"", "Convolution2DTransposeBias", transposed_conv_with_bias},
    {"DepthwiseConv2dNative _FusedDepthwiseConv2dNative", "DEPTHWISE_CONV_2D", depthwise_conv},
    {"ExtractImagePatches ExtractVolumePatches", "", extract_patches},
    {"", "L2_POOL_2D", root_mean_square_pool},
    {"MaxPool MaxPool3D MaxPoolV2", "MAX_POOL_2D", pool<op::PoolKind::Max>},
    {"MaxPoolWithArgmax", "", pool_with_argmax},
};

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace nncc::tensorflow
