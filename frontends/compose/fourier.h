#pragma once

#include "frontends/compose/term.h"

/// Fourier transforms. The last axis of their tensors is for the parts of a number: one if it is
/// real, and two if it is complex.
namespace nncc::compose {

struct Complex {
  Term real;
  Term imaginary;

  /// Without the last axis.
  static Complex of(Builder& builder, Value parts);
  Value joined() const;

  Complex conjugate() const { return {real, -imaginary}; }
  Complex operator*(const Complex& other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
};

struct Transform {
  Dim length = 1;
  bool is_inverse = false;
  /// Half of the spectrum is given or wanted, as that of a real signal.
  bool is_one_sided = false;
};

/// Along `axis`, which is first cropped or filled up with zeros.
Value transform(Builder& builder, Value x, int64_t axis, const Transform& transform);

/// From [batch, samples, parts] to [batch, frames, length, parts], with a frame every `step`.
Value frames_of(Builder& builder, Value signal, int64_t length, int64_t step);

}  // namespace nncc::compose
