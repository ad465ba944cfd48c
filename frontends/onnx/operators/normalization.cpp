#include <spdlog/spdlog.h>

#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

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

  spdlog::warn(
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
Values softmax(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  if (node.opset() >= 13) return {builder.add(op::Softmax{node.axis(x, -1), kLogarithm}, {x})};
  // Before opset 13, `axis` and all later axes count as one.
  const int64_t axis = node.axis(x, 1);
  const Shape shape = builder.shape(x);
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  return {builder.reshape(builder.add(op::Softmax{axis, kLogarithm}, {builder.reshape(x, rows)}),
                          shape)};
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", batch_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LRN", lrn},
    {"LogSoftmax", softmax<true>},
    {"Softmax", softmax<false>},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kOperators; }

}  // namespace nncc::onnx_import
