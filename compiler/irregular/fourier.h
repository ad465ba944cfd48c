#pragma once

#include "compiler/irregular/call.h"

namespace nncc::irregular {

constexpr int kFourierVectorBytes = 32;

/// Stockham's fast Fourier transform, of `kRows` rows at once. Each lane of a vector is one row, so
/// no pass needs a shuffle.
template <typename T, int kRows>
class Fourier {
 public:
  /// `roots` has exp(-2 pi i k / length) for each k, and `scratch` room for the rows twice over.
  Fourier(intptr_t length, const T* roots, void* scratch)
      : length_(length),
        roots_(roots),
        source_(static_cast<Complex*>(scratch)),
        target_(source_ + length) {}

  void run(const Extents& extents, const T* data, intptr_t task, T* result) {
    const intptr_t parts = extents.classes;
    const intptr_t first = task * kRows;
    const intptr_t rows = extents.rows - first < kRows ? extents.rows - first : kRows;
    for (intptr_t k = 0; k < length_; ++k) {
      Complex number{};
      for (intptr_t lane = 0; lane < kRows; ++lane) {
        const T* const given =
            data + ((first + (lane < rows ? lane : rows - 1)) * length_ + k) * parts;
        number.real[lane] = given[0];
        if (parts == 2) number.imaginary[lane] = given[1];
      }
      source_[k] = number;
    }
    for (intptr_t stride = 1; stride < length_;) stride *= pass(stride);
    for (intptr_t lane = 0; lane < rows; ++lane) {
      T* const row = result + (first + lane) * extents.count * 2;
      for (intptr_t k = 0; k < extents.count; ++k) {
        const T* const number = reinterpret_cast<const T*>(source_ + k);
        row[2 * k] = number[lane];
        row[2 * k + 1] = number[kRows + lane];
      }
    }
  }

 private:
  // NOLINTNEXTLINE(modernize-use-using): an alias would drop the attributes.
  typedef T Lanes __attribute__((vector_size(kRows * sizeof(T)), aligned(sizeof(T)), may_alias));

  struct Complex {
    Lanes real;
    Lanes imaginary;

    Complex operator+(const Complex& other) const {
      return {real + other.real, imaginary + other.imaginary};
    }
    Complex operator-(const Complex& other) const {
      return {real - other.real, imaginary - other.imaginary};
    }
  };

  Complex turned(const Complex& x, intptr_t root) const {
    const T cosine = roots_[2 * root];
    const T sine = roots_[2 * root + 1];
    return {x.real * cosine - x.imaginary * sine, x.real * sine + x.imaginary * cosine};
  }

  /// Splits each of `stride` interleaved transforms by a factor of its length, and returns that.
  intptr_t pass(intptr_t stride) {
    const intptr_t rest = length_ / stride;
    intptr_t radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) ++radix;
    const intptr_t apart = length_ / radix;
    for (intptr_t start = 0; start < apart; start += stride) {
      for (intptr_t i = 0; i < stride; ++i) {
        const Complex* const in = source_ + start + i;
        Complex* const out = target_ + radix * start + i;
        radix == 4 ? split_in_four(in, apart, start, out, stride)
                   : split(radix, in, apart, start, out, stride);
      }
    }
    Complex* const done = target_;
    target_ = source_;
    source_ = done;
    return radix;
  }

  void split_in_four(const Complex* in, intptr_t apart, intptr_t root, Complex* out,
                     intptr_t stride) const {
    const Complex even_sum = in[0] + in[2 * apart];
    const Complex even_difference = in[0] - in[2 * apart];
    const Complex odd_sum = in[apart] + in[3 * apart];
    const Complex odd_difference = in[apart] - in[3 * apart];
    const Complex quarter_back = {odd_difference.imaginary, -odd_difference.real};
    out[0] = even_sum + odd_sum;
    out[stride] = turned(even_difference + quarter_back, root);
    out[2 * stride] = turned(even_sum - odd_sum, 2 * root);
    out[3 * stride] = turned(even_difference - quarter_back, 3 * root);
  }

  void split(intptr_t radix, const Complex* in, intptr_t apart, intptr_t root, Complex* out,
             intptr_t stride) const {
    for (intptr_t k = 0; k < radix; ++k) {
      Complex sum = in[0];
      for (intptr_t j = 1, power = k; j < radix; ++j) {
        sum = sum + turned(in[j * apart], power * apart);
        power += power + k < radix ? k : k - radix;
      }
      out[k * stride] = turned(sum, k * root);
    }
  }

  intptr_t length_;
  const T* roots_;
  Complex* source_;
  Complex* target_;
};

template <typename T>
void transform(const Call& call, const Extents& extents, void* const* memory, intptr_t task) {
  auto* const result = static_cast<T*>(memory[0]);
  const auto* const data = static_cast<const T*>(memory[2]);
  const auto* const roots = static_cast<const T*>(memory[3]);
  if (!call.is_wide)
    return Fourier<T, 1>(extents.columns, roots, memory[1]).run(extents, data, task, result);
  Fourier<T, kFourierVectorBytes / sizeof(T)>(extents.columns, roots, memory[1])
      .run(extents, data, task, result);
}

}  // namespace nncc::irregular
