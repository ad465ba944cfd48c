#pragma once

#include "compiler/types/formula.h"
#include "support/error.h"

namespace nncc {

/// The one way from a formula to code. `code` has `constant(int64_t)`, `symbol(Symbol)` and
/// `apply(Formula::Operation, left, right)`, which are called in the order of the computation. Its
/// division has to round down, and is never by less than 1.
template <typename Code>
auto lower_formula(const Formula& formula, Code& code) -> decltype(code.constant(0)) {
  const auto step = formula.outermost();
  if (const auto* constant = std::get_if<int64_t>(&step)) return code.constant(*constant);
  if (const auto* symbol = std::get_if<Symbol>(&step)) return code.symbol(*symbol);
  const auto& [operation, first, second] = std::get<Formula::Parts>(step);
  const auto left = lower_formula(first, code);
  return code.apply(operation, left, lower_formula(second, code));
}

/// The same for a kernel, whose indices have 32 bits. Throws a UserError if any step may overflow.
template <typename Code>
auto lower_index(const Formula& formula, Code& code) {
  require(formula.is_computable_in_int32(), "a kernel is too large for 32-bit indices");
  return lower_formula(formula, code);
}

}  // namespace nncc
