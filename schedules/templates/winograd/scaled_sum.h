#pragma once

#include <cmath>

#include "schedules/halide/nest.h"

namespace nncc {

inline Expr times(const Expr& x, double factor) {
  if (factor == 1) return x;
  if (x.type().is_float()) return x * Halide::Internal::make_const(x.type(), factor);
  ensure(factor == std::trunc(factor), "an integer transform has a fraction");
  const Expr magnitude = Halide::Internal::make_const(x.type(), std::abs(factor));
  return factor < 0 ? Halide::Internal::make_zero(x.type()) - x * magnitude : x * magnitude;
}

/// A sum of multiples, kept as `scale * value` so that equal sums at other scales share their code.
struct ScaledSum {
  double scale = 0;
  Expr value;

  void add(double coefficient, const Expr& term) {
    if (coefficient == 0) return;
    if (!value.defined()) {
      *this = {coefficient, term};
    } else if (std::abs(coefficient) == std::abs(scale)) {
      value = coefficient == scale ? value + term : value - term;
    } else {
      value = value + times(term, coefficient / scale);
    }
  }
  Expr total() const { return times(value, scale); }
};

}  // namespace nncc
