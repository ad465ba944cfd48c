#include <cmath>
#include <numbers>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
constexpr double kTurn = 2 * std::numbers::pi;

struct Transform {
  int64_t length = 0;
  bool is_inverse = false;
  /// Half of the spectrum is given or wanted, as that of a real signal.
  bool is_one_sided = false;

  int64_t half() const { return length / 2 + 1; }
  int64_t inputs() const { return is_one_sided && is_inverse ? half() : length; }
  int64_t outputs() const { return is_one_sided && !is_inverse ? half() : length; }
  int64_t output_parts() const { return is_one_sided && is_inverse ? 1 : 2; }
};

/// Exact at each quarter turn.
double cosine(int64_t numerator, int64_t denominator) {
  numerator %= denominator;
  if (4 * numerator == denominator || 4 * numerator == 3 * denominator) return 0;
  return std::cos(kTurn * static_cast<double>(numerator) / static_cast<double>(denominator));
}

/// [inputs * their parts, outputs * their parts], where the parts are real and imaginary.
std::vector<double> transform_matrix(const Transform& transform, int64_t parts) {
  const int64_t length = transform.length;
  std::vector<double> matrix;
  for (int64_t row = 0; row < transform.inputs() * parts; ++row) {
    const int64_t input = row / parts;
    double scale = transform.is_inverse ? 1 / static_cast<double>(length) : 1;
    if (transform.output_parts() == 1 && input != 0 && 2 * input != length) scale *= 2;
    for (int64_t output = 0; output < transform.outputs(); ++output) {
      const int64_t angle = input * output % length;
      const int64_t turned = transform.is_inverse ? angle : length - angle;
      // An imaginary input is a quarter turn ahead, and an imaginary output a quarter turn behind.
      for (int64_t part = 0; part < transform.output_parts(); ++part)
        matrix.push_back(scale *
                         cosine(4 * turned + (4 + row % parts - part) * length, 4 * length));
    }
  }
  return matrix;
}

/// Along the last axis but one, as a product with a matrix.
Value apply_transform(Builder& builder, Value x, const Transform& transform) {
  constexpr int64_t kLongest = 4096;
  require(transform.length >= 1 && transform.length <= kLongest,
          "a transform can have a length of 1 to {}, and this has {}", kLongest, transform.length);
  Ints sizes = builder.sizes(x);
  const int64_t parts = sizes.back();
  require(parts == 1 || parts == 2,
          "its last axis has size {}, and is for real and imaginary parts", parts);
  sizes.pop_back();
  Ints after(builder.rank(x), 0);
  after.end()[-2] = transform.inputs() - sizes.back();
  sizes.back() = transform.inputs() * parts;
  const Value rows = builder.reshape(builder.pad(x, Ints(after.size(), 0), after), to_shape(sizes));
  sizes.back() = transform.outputs();
  sizes.push_back(transform.output_parts());
  const TensorType type{
      builder.dtype(x),
      {transform.inputs() * parts, transform.outputs() * transform.output_parts()}};
  const Tensor matrix = Tensor::computed(type, [=] {
    return Tensor::of_reals(type.dtype, type.sizes(), transform_matrix(transform, parts));
  });
  return builder.reshape(builder.matmul(rows, builder.constant(matrix)), to_shape(sizes));
}

Values dft(OnnxNode& node) {
  Builder& builder = node.builder();
  const int64_t rank = builder.rank(node.input(0));
  int64_t axis = node.optional_input(2) ? node.int_input(2) : -2;
  if (node.opset() < 20) axis = node.integer("axis", 1);
  axis = normalize_axis(axis, rank);
  require(axis < rank - 1, "the last axis is for real and imaginary parts");
  Transform transform{builder.sizes(node.input(0))[axis], node.flag("inverse"),
                      node.flag("onesided")};
  if (transform.is_inverse && transform.is_one_sided) transform.length = 2 * (transform.length - 1);
  if (node.optional_input(1)) transform.length = node.int_input(1);
  const Value x = compose::move_axis(builder, node.input(0), axis, rank - 2);
  return {compose::move_axis(builder, apply_transform(builder, x, transform), rank - 2, axis)};
}

Values short_time_transform(OnnxNode& node) {
  Builder& builder = node.builder();
  Value signal = node.input(0);
  if (builder.rank(signal) == 2) signal = compose::insert_axes(builder, signal, {2});
  require(builder.rank(signal) == 3, "the signal has rank {}", builder.rank(signal));
  const int64_t samples = builder.sizes(signal)[1];
  const int64_t step = node.int_input(1);
  const std::optional<Value> window = node.optional_input(2);
  int64_t length = window ? product(builder.sizes(*window)) : samples;
  if (node.optional_input(3)) length = node.int_input(3);
  require(step >= 1 && length >= 1 && length <= samples,
          "frames of {} every {} do not fit {} samples", length, step, samples);
  const Value starts =
      builder.apply(Multiply, compose::positions(builder, (samples - length) / step + 1, 0, 2),
                    static_cast<double>(step));
  Value frames = builder.gather(
      signal, builder.apply(Add, {starts, compose::positions(builder, length, 1, 2)}), 1);
  if (window) frames = builder.apply(Multiply, {frames, builder.reshape(*window, {length, 1})});
  return {apply_transform(builder, frames, {length, false, node.flag("onesided", true)})};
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

constexpr Operator kOperators[] = {
    {"BlackmanWindow", blackman, kOwnTypes},     {"DFT", dft},
    {"HammingWindow", hamming, kOwnTypes},       {"HannWindow", hann, kOwnTypes},
    {"MelWeightMatrix", mel_weights, kOwnTypes}, {"STFT", short_time_transform},
};

}  // namespace

std::span<const Operator> signal_operators() { return kOperators; }

}  // namespace nncc::onnx_import
