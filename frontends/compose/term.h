#pragma once

#include "compiler/ir/builder.h"

namespace nncc::compose {

/// A value with its builder, so that formulas read as formulas.
struct Term {
  using enum ScalarOp;

  Builder* builder;
  Value value;

  Term of(double number) const { return {builder, builder->scalar(value, number)}; }
  Term of(const Formula& number) const { return {builder, builder->scalar(value, number)}; }
  Term apply(ScalarOp op) const { return {builder, builder->apply(op, {value})}; }
  Term apply(ScalarOp op, Term other) const {
    return {builder, builder->apply(op, {value, other.value})};
  }
  Term cast(DType to) const { return {builder, builder->cast(value, to)}; }
  DType dtype() const { return builder->dtype(value); }

  Term operator-() const { return apply(Negate); }
  Term operator+(Term other) const { return apply(Add, other); }
  Term operator-(Term other) const { return apply(Subtract, other); }
  Term operator*(Term other) const { return apply(Multiply, other); }
  Term operator/(Term other) const { return apply(Divide, other); }
  Term operator+(double other) const { return *this + of(other); }
  Term operator-(double other) const { return *this - of(other); }
  Term operator*(double other) const { return *this * of(other); }
  Term operator/(double other) const { return *this / of(other); }
  Term below(Term other) const { return apply(Less, other); }
  Term below(double other) const { return below(of(other)); }
  Term equals(Term other) const { return apply(Equal, other); }
  Term equals(double other) const { return equals(of(other)); }
  /// On a condition.
  Term picks(Term yes, Term no) const {
    return {builder, builder->apply(Select, {value, yes.value, no.value})};
  }
};

}  // namespace nncc::compose
