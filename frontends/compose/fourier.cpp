#include "frontends/compose/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;
constexpr double kTurn = 2 * std::numbers::pi;

/// Exact at each quarter turn.
double cosine(int64_t numerator, int64_t denominator) {
  numerator %= denominator;
  if (4 * numerator == denominator || 4 * numerator == 3 * denominator) return 0;
  return std::cos(kTurn * static_cast<double>(numerator) / static_cast<double>(denominator));
}

/// A part of exp(-2 pi i k / length), turned ahead by some quarters.
double root_part(int64_t k, int64_t length, int64_t quarters) {
  return cosine(4 * (length - k % length) + (4 + quarters) * length, 4 * length);
}

Value table(Builder& builder, const TensorType& type, std::function<double(int64_t)> element) {
  return builder.constant(Tensor::computed(type, [type, element = std::move(element)] {
    std::vector<double> values(product(type.sizes()));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = element(i);
    return Tensor::of_reals(type.dtype, type.sizes(), values);
  }));
}

/// These take [rows, length, parts], and give the first `count` frequencies as [rows, count, 2].
Value by_matrix(Builder& builder, Value x, int64_t count) {
  const Shape sizes = builder.shape(x);
  const int64_t length = sizes[1].value();
  const int64_t parts = sizes[2].value();
  const Value matrix =
      table(builder, {builder.dtype(x), {length * parts, count * 2}}, [=](int64_t i) {
        const auto [row, column] = std::div(i, count * 2);
        // An imaginary input is a quarter turn ahead, and an imaginary output a quarter turn
        // behind.
        return root_part(row / parts * (column / 2), length, row % parts - column % 2);
      });
  return builder.reshape(builder.matmul(builder.reshape(x, {sizes[0], length * parts}), matrix),
                         {sizes[0], count, 2});
}

Value by_factors(Builder& builder, Value x, int64_t count) {
  const int64_t length = builder.shape(x)[1].value();
  const Value roots = table(builder, {builder.dtype(x), {length, 2}},
                            [=](int64_t i) { return root_part(i / 2, length, -(i % 2)); });
  return builder.add(op::Fourier{count}, {x, roots});
}

Value resized(Builder& builder, Value x, const Dim& length) {
  return builder.expect(builder.pad_by(x, Formulas(3), {0, length - builder.shape(x)[1], 0}),
                        {builder.shape(x)[0], length, builder.shape(x)[2]});
}

/// Bluestein's method, which makes a transform of any length a convolution of a longer one.
Value by_chirps(Builder& builder, Value x, const Dim& count) {
  const Dim length = builder.shape(x)[1];
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length.highest()));
  const auto steps = [&](const Dim& end) {
    return Term{&builder, positions(builder, end, 1, 2, DType::Int64)};
  };
  const auto chirp = [&](const Term& k) {
    const Term turns = (k * k).apply(Remainder, k.of(2 * length)).cast(DType::Float64);
    const Term angle = turns / turns.of(length) * -std::numbers::pi;
    return Complex{angle.apply(Cos).cast(builder.dtype(x)),
                   angle.apply(Sin).cast(builder.dtype(x))};
  };
  const auto spectrum = [&](const Complex& some) {
    return Complex::of(builder, by_factors(builder, resized(builder, some.joined(), size), size));
  };
  const Term all = steps(size);
  const Complex filter = spectrum(chirp(all.apply(Min, all.of(Formula(size)) - all)).conjugate());
  const Complex product = spectrum(Complex::of(builder, x) * chirp(steps(length))) * filter;
  const Value back = by_factors(builder, product.conjugate().joined(), count.highest());
  const Complex result =
      Complex::of(builder, builder.slice(back, 1, 0, count)).conjugate() * chirp(steps(count));
  return builder.apply(Divide, result.joined(), Formula(size));
}

bool has_small_factors(int64_t length) {
  constexpr int64_t kLargestFactor = 61;
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

Value forward(Builder& builder, Value x, const Dim& count) {
  const Shape sizes = builder.shape(x);
  if (!sizes[1].is_constant()) return by_chirps(builder, x, count);
  // Up to here a product is as fast, and what follows can be fused into it.
  constexpr int64_t kLargestMatrix = int64_t{64} * 66;
  if ((sizes[1] * sizes[2] * count * 2).value() <= kLargestMatrix)
    return by_matrix(builder, x, count.value());
  return has_small_factors(sizes[1].value()) ? by_factors(builder, x, count.value())
                                             : by_chirps(builder, x, count);
}

/// `x` is [rows, inputs, parts].
Value inverse(Builder& builder, Value x, const Transform& transform) {
  const Dim& length = transform.length;
  Value spectrum = Complex::of(builder, x).conjugate().joined();
  if (transform.is_one_sided) {
    const Value rest = reverse(builder, builder.slice(x, 1, 1, (length - 1) / 2), 1);
    spectrum = resized(builder, builder.concat({spectrum, Complex::of(builder, rest).joined()}, 1),
                       length);
  }
  const Complex signal = Complex::of(builder, forward(builder, spectrum, length)).conjugate();
  return builder.apply(
      Divide,
      transform.is_one_sided ? insert_axes(builder, signal.real.value, {2}) : signal.joined(),
      length);
}

}  // namespace

Complex Complex::of(Builder& builder, Value parts) {
  const int64_t last = builder.rank(parts) - 1;
  const auto part = [&](int64_t index) {
    return Term{&builder, drop_axes(builder, builder.slice(parts, last, index, 1), {last})};
  };
  return {part(0), builder.shape(parts)[last] == 1 ? part(0).of(0) : part(1)};
}

Value Complex::joined() const {
  Builder& builder = *real.builder;
  const Shape shape = builder.shape((real + imaginary).value);
  const auto part = [&](const Term& x) {
    return insert_axes(builder, builder.broadcast(x.value, shape), {-1});
  };
  return builder.concat({part(real), part(imaginary)}, std::ssize(shape));
}

Value transform(Builder& builder, Value x, int64_t axis, const Transform& transform) {
  const int64_t rank = builder.rank(x);
  require(axis >= 0 && axis < rank - 1, "the last axis is for real and imaginary parts");
  Transform checked = transform;
  if (transform.length.depends_on_data()) {
    builder.check(less(0, transform.length), "a transform is empty" + builder.in_source());
    checked.length = max(transform.length, 1);
  }
  const Dim& length = checked.length;
  require(length.lowest() >= 1, "a transform cannot have a length of {}", length.lowest());
  x = move_axis(builder, x, axis, rank - 2);
  Shape sizes = builder.shape(x);
  const Dim parts = sizes.back();
  require(parts == 1 || parts == 2,
          "its last axis has size {}, and is for real and imaginary parts", parts);
  const Value rows =
      builder.reshape(x, {element_count(sizes, 0, rank - 2), sizes[rank - 2], parts});
  const Dim bins = transform.is_one_sided ? Dim(length / 2 + 1) : length;
  const Value result = transform.is_inverse
                           ? inverse(builder, resized(builder, rows, bins), checked)
                           : forward(builder, resized(builder, rows, length), bins);
  sizes[rank - 2] = builder.shape(result)[1];
  sizes[rank - 1] = builder.shape(result)[2];
  return move_axis(builder, builder.reshape(result, sizes), rank - 2, axis);
}

Value frames_of(Builder& builder, Value signal, int64_t length, int64_t step) {
  signal = builder.expect_at_least(signal, 1, length);
  const Shape sizes = builder.shape(signal);
  require(step >= 1 && step <= kMaxElements && length >= 1 && length <= sizes[1].lowest(),
          "frames of {} every {} do not fit {} samples", length, step, sizes[1].lowest());
  const Dim frames = (sizes[1] - length) / step + 1;
  const int64_t steps = ceil_div(length, step);
  constexpr int64_t kMostCopies = 8;
  if (steps > kMostCopies) {
    const Value starts = builder.apply(Multiply, positions(builder, frames, 0, 2), Formula(step));
    return builder.add(op::Gather{1},
                       {signal, builder.apply(Add, {starts, positions(builder, length, 1, 2)})});
  }
  // A frame is a few steps side by side, and so can be copied in vectors.
  const Dim rows = frames + steps - 1;
  const Value stepped =
      builder.reshape(resized(builder, signal, rows * step), {sizes[0], rows, step, sizes[2]});
  Values parts;
  for (int64_t i = 0; i < steps; ++i) {
    parts.push_back(builder.slice(builder.slice(stepped, 1, i, frames), 2, 0,
                                  std::min(step, length - i * step)));
  }
  return builder.concat(parts, 2);
}

}  // namespace nncc::compose
