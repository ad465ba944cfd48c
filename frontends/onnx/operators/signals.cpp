#include <cmath>
#include <numbers>

#include "frontends/compose/fourier.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
constexpr double kTurn = 2 * std::numbers::pi;

Values dft(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  int64_t axis = node.optional_input(2) ? node.int_input(2) : -2;
  if (node.opset() < 20) axis = node.integer("axis", 1);
  axis = normalize_axis(axis, builder.rank(x));
  compose::Transform transform{builder.shape(x)[axis], node.flag("inverse"), node.flag("onesided")};
  if (transform.is_inverse && transform.is_one_sided)
    transform.length = max(2 * (transform.length - 1), 0);
  if (node.optional_input(1)) transform.length = node.size_input(1);
  return {compose::transform(builder, x, axis, transform)};
}

Values short_time_transform(OnnxNode& node) {
  Builder& builder = node.builder();
  Value signal = node.input(0);
  if (builder.rank(signal) == 2) signal = compose::insert_axes(builder, signal, {2});
  require(builder.rank(signal) == 3, "the signal has rank {}", builder.rank(signal));
  const int64_t step = node.int_input(1);
  const std::optional<Value> window = node.optional_input(2);
  Dim length = window ? element_count(builder.shape(*window)) : builder.shape(signal)[1];
  if (node.optional_input(3)) length = node.size_input(3);
  Value frames = length == builder.shape(signal)[1] && step >= 1
                     ? compose::insert_axes(builder, signal, {1})
                     : compose::frames_of(builder, signal, length.value(), step);
  if (window) frames = builder.apply(Multiply, {frames, builder.reshape(*window, {length, 1})});
  return {compose::transform(builder, frames, 2, {length, false, node.flag("onesided", true)})};
}

/// `element` is given each flat position.
Values table(OnnxNode& node, const Shape& shape, const std::function<double(int64_t)>& element) {
  const TensorType type{node.dtype("output_datatype", DType::Float32), shape};
  return {node.builder().constant(Tensor::computed(type, [=] {
    std::vector<double> values(product(type.sizes()));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = element(i);
    return Tensor::of_reals(type.dtype, type.sizes(), values);
  }))};
}

Values cosine_window(OnnxNode& node, double constant, double first, double second) {
  const Dim size = node.int_input(0);
  const auto period = static_cast<double>(size.value() - (node.flag("periodic", true) ? 0 : 1));
  return table(node, {size}, [=](int64_t i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    return constant - first * std::cos(angle) + second * std::cos(2 * angle);
  });
}

Values blackman(OnnxNode& node) { return cosine_window(node, 0.42, 0.5, 0.08); }
Values hann(OnnxNode& node) { return cosine_window(node, 0.5, 0.5, 0); }
Values hamming(OnnxNode& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.real("alpha", 0.54), node.real("beta", 0.46), 0);
}

/// Triangles whose corners lie on whole bins, as ONNX's runtimes place them.
Values mel_weights(OnnxNode& node) {
  const int64_t bands = node.int_input(0);
  const int64_t length = node.int_input(1);
  const int64_t bins = length / 2 + 1;
  const double rate = node.real_input(2);
  const double lowest_mel = std::log1p(node.real_input(3) / 700);
  const double highest_mel = std::log1p(node.real_input(4) / 700);
  const auto corner = [=](int64_t number) {
    const double mel = lowest_mel + (highest_mel - lowest_mel) * static_cast<double>(number) /
                                        static_cast<double>(bands + 2);
    return std::floor(static_cast<double>(length + 1) * 700 * std::expm1(mel) / rate);
  };
  return table(node, {bins, bands}, [=](int64_t i) {
    const auto [bin, band] = std::div(i, bands);
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    const auto at = static_cast<double>(bin);
    const double slope = at < peak ? (at - low) / (peak - low) : (high - at) / (high - peak);
    return at == peak ? 1 : std::max(slope, 0.0);
  });
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", blackman, kOwnTypes},     {"DFT", dft},
    {"HammingWindow", hamming, kOwnTypes},       {"HannWindow", hann, kOwnTypes},
    {"MelWeightMatrix", mel_weights, kOwnTypes}, {"STFT", short_time_transform},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace nncc::onnx_import
