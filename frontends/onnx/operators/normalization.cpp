#include "frontends/compose/attention.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "support/log.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

/// A parameter with one value per channel, shaped to broadcast against channels-first `x`.
Value per_channel(Builder& builder, Value parameter, Value x) {
  Shape shape = builder.shape(parameter);
  const Shape input = builder.shape(x);
  const Dim channels = input.size() > 1 ? input[1] : 1;
  require(!shape.empty() && shape[0] == channels &&
              shape.size() <= std::max<size_t>(input.size(), 2) - 1,
          "a parameter has shape {}, and the input {}", to_string(shape), to_string(input));
  shape.resize(std::max<size_t>(input.size(), 2) - 1, 1);
  return builder.cast(builder.reshape(parameter, shape), builder.dtype(x));
}

struct Moments {
  Value mean;
  Value centred;
  Value variance;
};

/// Centres before squaring, which keeps the variance exact when the mean is large.
Moments moments(Builder& builder, Value x, const Ints& axes) {
  const Value mean = builder.mean(x, axes);
  const Value centred = builder.apply(Subtract, {x, mean});
  return {mean, centred, builder.mean(builder.apply(Multiply, {centred, centred}), axes)};
}

Value inverse_deviation(OnnxNode& node, Value variance) {
  Builder& builder = node.builder();
  const Value deviation =
      builder.apply(Sqrt, {builder.apply(Add, variance, node.real("epsilon", 1e-5))});
  return builder.apply(Divide, {builder.scalar(variance, 1), deviation});
}

/// centred / deviation * scale + bias, with inputs 1 and 2 as the scale and bias of each channel.
Value normalize_channels(OnnxNode& node, Value centred, Value variance) {
  Builder& builder = node.builder();
  const Value factor = builder.apply(
      Multiply, {per_channel(builder, node.input(1), centred), inverse_deviation(node, variance)});
  return builder.apply(Add, {builder.apply(Multiply, {centred, factor}),
                             per_channel(builder, node.input(2), centred)});
}

Values batch_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  // Without `spatial` the parameters simply have more axes.
  if (node.opset() < 9) node.ignore("spatial");
  const double momentum = node.real("momentum", 0.9);
  const Value mean = per_channel(builder, node.input(3), x);
  const Value variance = per_channel(builder, node.input(4), x);
  if (!node.flag("training_mode"))
    return {normalize_channels(node, builder.apply(Subtract, {x, mean}), variance)};

  logging::warn(
      "warning: a batch normalization is in training mode, so it uses the statistics of each "
      "batch; "
      "this may be a mistake in the export");
  Ints axes = iota(0, builder.rank(x));
  std::erase(axes, 1);
  const Moments batch = moments(builder, x, axes);
  const auto running = [&](Value old, Value current) {
    const Value flat =
        builder.cast(builder.reshape(current, builder.shape(old)), builder.dtype(old));
    return builder.apply(
        Add, {builder.apply(Multiply, old, momentum), builder.apply(Multiply, flat, 1 - momentum)});
  };
  return {normalize_channels(node, batch.centred, batch.variance),
          running(node.input(3), batch.mean), running(node.input(4), batch.variance)};
}

Values instance_normalization(OnnxNode& node) {
  const Value x = node.input(0);
  const Moments instance = moments(node.builder(), x, iota(2, node.builder().rank(x)));
  return {normalize_channels(node, instance.centred, instance.variance)};
}

Values lrn(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto size = node.required<int64_t>("size");
  require(size >= 1, "the size is {}", size);
  const op::Lrn lrn{.before = (size - 1) / 2,
                    .after = size / 2,
                    .bias = node.real("bias", 1),
                    .scale = node.real("alpha", 1e-4) / static_cast<double>(size),
                    .beta = node.real("beta", 0.75)};
  return {compose::to_channels_first(
      builder, builder.add(lrn, {compose::to_channels_last(builder, node.input(0))}))};
}

template <bool kLogarithm>
Value softmax(Builder& builder, Value x, int64_t axis) {
  return builder.add(op::Softmax{axis, kLogarithm}, {x});
}

Value hardmax(Builder& builder, Value x, int64_t axis) {
  const Value all = compose::positions(builder, builder.shape(x)[axis], axis, builder.rank(x));
  return builder.cast(
      builder.apply(Equal, {all, compose::position_of_extreme(builder, x, Max, axis, false)}),
      builder.dtype(x));
}

template <Value (*kAlongAxis)(Builder&, Value, int64_t)>
Values over_rows(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  if (node.opset() >= 13) return {kAlongAxis(builder, x, node.axis(x, -1))};
  // Before opset 13, `axis` and all later axes count as one.
  const int64_t axis = node.axis(x, 1);
  const Shape shape = builder.shape(x);
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  return {builder.reshape(kAlongAxis(builder, builder.reshape(x, rows), axis), shape)};
}

Values layer_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.wide_input(0);
  const int64_t axis = node.axis(x, -1);
  Value y = compose::normalize_from(builder, x, axis, node.real("epsilon", 1e-5), true);
  y = builder.apply(Multiply, {y, node.wide_input(1)});
  if (node.optional_input(2)) y = builder.apply(Add, {y, node.wide_input(2)});
  const Moments rows = moments(builder, x, iota(axis, builder.rank(x)));
  const DType stash = node.dtype("stash_type", DType::Float32);
  return {node.narrowed_like(0, y), builder.cast(rows.mean, stash),
          builder.cast(inverse_deviation(node, rows.variance), stash)};
}

Values rms_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("stash_type");
  const Value x = node.input(0);
  const Value y =
      compose::normalize_from(builder, x, node.axis(x, -1), node.real("epsilon", 1e-5), false);
  return {builder.apply(Multiply, {builder.cast(y, builder.dtype(node.input(1))), node.input(1)})};
}

Values group_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("stash_type");
  const Value x = node.input(0);
  const Shape sizes = builder.shape(x);
  const auto groups = node.required<int64_t>("num_groups");
  require(sizes.size() >= 2 && groups >= 1 && sizes[1] % groups == 0,
          "shape {} has no {} groups of channels", sizes, groups);
  Value y = builder.add(
      op::Normalize{node.real("epsilon", 1e-5)},
      {builder.reshape(
          x, {sizes[0], groups, sizes[1] / groups * element_count(sizes, 2, std::ssize(sizes))})});
  // Before opset 21 the scale and the bias are those of whole groups.
  if (node.opset() >= 21) y = builder.reshape(y, sizes);
  y = builder.apply(Multiply, {y, per_channel(builder, node.input(1), y)});
  return {builder.reshape(builder.apply(Add, {y, per_channel(builder, node.input(2), y)}), sizes)};
}

Values mean_variance_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Moments all =
      moments(builder, x,
              compose::normalize_axes(node.attribute<Ints>("axes").value_or(Ints{0, 2, 3}),
                                      builder.rank(x)));
  return {
      builder.apply(Divide, {all.centred, builder.apply(Add, builder.apply(Sqrt, {all.variance}),
                                                        node.real("epsilon", 1e-9))})};
}

Values lp_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p is {}, and must be 1 or 2", p);
  Value norm = builder.reduce(
      Add, p == 1 ? builder.apply(Abs, {x}) : builder.apply(Multiply, {x, x}), {node.axis(x, -1)});
  if (p == 2) norm = builder.apply(Sqrt, {norm});
  return {builder.apply(Select, {builder.apply(Equal, norm, 0), builder.scalar(x, 0),
                                 builder.apply(Divide, {x, norm})})};
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", batch_normalization},
    {"GroupNormalization", group_normalization},
    {"Hardmax", over_rows<hardmax>},
    {"InstanceNormalization", instance_normalization},
    {"LRN", lrn},
    {"LayerNormalization", layer_normalization, kOwnTypes},
    {"LogSoftmax", over_rows<softmax<true>>},
    {"LpNormalization", lp_normalization},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization, 1},
    {"SimplifiedLayerNormalization", rms_normalization, 1},
    {"Softmax", over_rows<softmax<false>>},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace nncc::onnx_import
