#include "compiler/quantization/arithmetic.h"

namespace nncc::quantization {
namespace {

using enum ScalarOp;

/// `steps` are in units of `scale`.
Value finish(Builder& builder, Value steps, Value scale, const Destination& to) {
  return builder.pointwise(op::Quantize{to.rounding, true},
                           {builder.cast(steps, DType::Float32),
                            builder.apply(Divide, {scale, to.encoding.scale}), to.encoding.zero});
}

Value ones_like_image(Builder& builder, Value x, DType dtype) {
  Shape shape = builder.shape(x);
  shape.front() = shape.back() = 1;
  return builder.broadcast(builder.constant(Tensor::scalar(dtype, 1)), shape);
}

Value requantize(Builder& builder, const Stored& x, const Destination& to) {
  return quantize(builder, dequantize(builder, x), to.encoding, to.rounding);
}

Value finish_product(Builder& builder, const Sums& sums, const Destination& to) {
  return finish(builder, sums.integers,
                builder.apply(Multiply, {sums.left_scale, sums.right_scale}), to);
}

Value combine(Builder& builder, ScalarOp op, const Stored& a, const Stored& b,
              const Destination& to) {
  const Value left = centred(builder, a, DType::Int32);
  const Value right = centred(builder, b, DType::Int32);
  if (op == Multiply) {
    return finish_product(
        builder, {builder.apply(Multiply, {left, right}), a.encoding.scale, b.encoding.scale}, to);
  }
  const Value ratio = builder.apply(Divide, {a.encoding.scale, b.encoding.scale});
  const Value scaled = builder.apply(Multiply, {builder.cast(left, DType::Float32), ratio});
  return finish(builder, builder.apply(op, {scaled, builder.cast(right, DType::Float32)}),
                b.encoding.scale, to);
}

Value average_pool(Builder& builder, const op::Pool& pool, const Stored& x, const Destination& to) {
  const auto [sums, counts] = sum_windows(builder, pool, x.integers);
  const Value zeros =
      builder.apply(Multiply, {counts, builder.cast(x.encoding.zero, DType::Int32)});
  // The average of ones is the taps on the input over the taps that count.
  const Value share = builder.add(pool, {ones_like_image(builder, x.integers, DType::Float64)});
  const Value weight =
      builder.apply(Divide, {share, builder.cast(builder.apply(Max, counts, 1), DType::Float64)});
  const Value scale =
      builder.apply(Multiply, {x.encoding.scale, builder.cast(weight, DType::Float32)});
  const Encoding simplified = Encoding::of(builder, scale, zeros);
  return finish(builder, builder.apply(Subtract, {sums, simplified.zero}), simplified.scale, to);
}

}  // namespace

const Arithmetic kFloatArithmetic = {requantize, finish_product, combine, average_pool};

Value mean(Builder& builder, const Stored& x, const Ints& axes, const Destination& to) {
  const auto count =
      static_cast<double>(element_count(permuted(builder.shape(x.integers), axes)).value());
  return finish(builder, sum_centred(builder, x, axes),
                builder.apply(Divide, x.encoding.scale, count), to);
}

std::pair<Value, Value> sum_windows(Builder& builder, op::Pool pool, Value integers) {
  pool.kind = op::PoolKind::Sum;
  return {builder.add(pool, {integers}),
          builder.add(pool, {ones_like_image(builder, integers, DType::UInt8)})};
}

Value sum_centred(Builder& builder, const Stored& x, const Ints& axes) {
  const Shape sizes = builder.shape(x.integers);
  const int64_t rank = std::ssize(sizes);
  // A pooling reads the bytes as they are, where a reduction needs them widened first.
  const bool is_pooling = is_byte(builder.dtype(x.integers)) && rank > 2 &&
                          is_fixed({sizes.begin() + 1, sizes.end()}) &&
                          std::ranges::is_permutation(axes, iota(1, rank - 1));
  const Value sum =
      is_pooling
          ? builder.add(op::Pool{op::PoolKind::Sum, to_sizes({sizes.begin() + 1, sizes.end() - 1}),
                                 op::Window::plain(rank - 2), Ints(rank - 2, 0)},
                        {x.integers})
          : builder.reduce(Add, builder.cast(x.integers, DType::Int32), axes);
  const Dim count = element_count(permuted(sizes, axes));
  return builder.apply(
      Subtract, {sum, builder.apply(Multiply, builder.cast(x.encoding.zero, DType::Int32), count)});
}

}  // namespace nncc::quantization
