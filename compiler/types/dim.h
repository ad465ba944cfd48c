#pragma once

#include "compiler/types/formula.h"
#include "support/error.h"

namespace nncc {

/// A size: a formula that cannot be negative. One that could is a UserError to construct.
class Dim : public Formula {
 public:
  // NOLINTBEGIN(google-explicit-constructor): numbers and formulas are sizes.
  Dim(int64_t value = 0) : Dim(Formula(value)) {}
  Dim(Formula formula) : Formula(std::move(formula)) {
    if (lowest() >= 0) return;
    fail("a size would be negative ({}{})", lowest(),
         is_constant() ? "" : ", the least of " + to_string());
  }
  // NOLINTEND(google-explicit-constructor)

  static Dim named(const std::string& name, int64_t lowest, int64_t highest) {
    return of({name, lowest, highest});
  }
};

}  // namespace nncc
