// What ONNX had before opset 10, and converters of that time still write.

#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using compose::Term;

Term first_input(OnnxNode& node) { return {&node.builder(), node.input(0)}; }

Values affine(OnnxNode& node) {
  return {(first_input(node) * node.real("alpha", 1) + node.real("beta", 0)).value};
}

template <ScalarOp kOp>
Values scaled_curve(OnnxNode& node) {
  return {((first_input(node) * node.required<double>("beta")).apply(kOp) *
           node.required<double>("alpha"))
              .value};
}

Values scale_image(OnnxNode& node) {
  const Term x = first_input(node);
  require(x.builder->rank(x.value) == 4, "expected images, and got shape {}",
          x.builder->shape(x.value));
  const auto bias = node.attribute<std::vector<double>>("bias").value_or(std::vector{0.0});
  const Term shifts{
      x.builder, x.builder->constant(Tensor::of_reals(x.dtype(), {std::ssize(bias), 1, 1}, bias))};
  return {(x * node.real("scale", 1) + shifts).value};
}

/// The border is left, top, right and bottom. A height and a width take the place of the last two.
Values crop(OnnxNode& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  const Shape shape = builder.shape(x);
  const auto border = node.required<Ints>("border");
  const Ints sizes = node.attribute<Ints>("scale").value_or(Ints());
  require(shape.size() == 4 && border.size() == 4 && (sizes.empty() || sizes.size() == 2),
          "cannot crop shape {} by the border {}", shape, border);
  for (const int64_t axis : {0, 1}) {
    const Formula start = border[1 - axis];
    const Formula size = sizes.empty() ? shape[2 + axis] - start - border[3 - axis] : sizes[axis];
    x = builder.slice(x, 2 + axis, start, compose::checked_sizes(builder, {size})[0]);
  }
  return {x};
}

constexpr Operator kExperimentalOperators[] = {
    {"Affine", affine},
    {"Crop", crop},
    {"ImageScaler", scale_image},
    {"ParametricSoftplus", scaled_curve<ScalarOp::Softplus>},
    {"ScaledTanh", scaled_curve<ScalarOp::Tanh>},
};

}  // namespace

std::span<const Operator> experimental_operators() { return kExperimentalOperators; }

}  // namespace nncc::onnx_import
