#include "frontends/compose/random.h"

#include <bit>

#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using compose::Term;

uint32_t seed_of(OnnxNode& node) {
  return std::bit_cast<uint32_t>(static_cast<float>(node.real("seed", 0)));
}

/// From the attributes, or like the input.
template <bool kIsLike>
TensorType result_type(OnnxNode& node) {
  const TensorType type = kIsLike
                              ? node.builder().type(node.input(0))
                              : TensorType{DType::Float32, to_shape(node.required<Ints>("shape"))};
  const DType dtype = node.dtype("dtype", type.dtype);
  require(is_float(dtype), "cannot draw numbers of {}", name_of(dtype));
  return {dtype, type.shape};
}

DType arithmetic_for(DType dtype) { return is_short_float(dtype) ? DType::Float32 : dtype; }

template <bool kIsLike>
Values normal(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto [dtype, shape] = result_type<kIsLike>(node);
  const Term drawn{&builder, compose::normal(builder, shape, seed_of(node))};
  const Term scaled = drawn.cast(arithmetic_for(dtype)) * node.real("scale", 1);
  return {(scaled + node.real("mean", 0)).cast(dtype).value};
}

template <bool kIsLike>
Values uniform(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto [dtype, shape] = result_type<kIsLike>(node);
  const Term drawn{&builder, compose::uniform(builder, shape, dtype, seed_of(node))};
  const double low = node.real("low", 0);
  return {
      (drawn.cast(arithmetic_for(dtype)) * (node.real("high", 1) - low) + low).cast(dtype).value};
}

Values bernoulli(OnnxNode& node) {
  Builder& builder = node.builder();
  const Term chances{&builder, node.wide_input(0)};
  const Term drawn{&builder, compose::uniform(builder, builder.shape(chances.value),
                                              chances.dtype(), seed_of(node))};
  return {drawn.below(chances).cast(node.dtype("dtype", builder.dtype(node.input(0)))).value};
}

Values multinomial(OnnxNode& node) {
  const Value classes = compose::sample_classes(node.builder(), node.input(0),
                                                node.integer("sample_size", 1), seed_of(node));
  return {node.builder().cast(classes, node.dtype("dtype", DType::Int32))};
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", bernoulli, kOwnTypes},          {"Multinomial", multinomial},
    {"RandomNormal", normal<false>, kOwnTypes},   {"RandomNormalLike", normal<true>, kOwnTypes},
    {"RandomUniform", uniform<false>, kOwnTypes}, {"RandomUniformLike", uniform<true>, kOwnTypes},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace nncc::onnx_import
