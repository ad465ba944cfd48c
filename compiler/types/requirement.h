#pragma once

#include <string>
#include <vector>

#include "compiler/types/formula.h"

namespace nncc {

/// A run fails with `message` unless `left` <= `right`.
struct Requirement {
  /// In a message, these stand for the values of the two sides.
  static constexpr char kLeft = '\1';
  static constexpr char kRight = '\2';

  Formula left;
  Formula right;
  std::string message;

  /// The two that make `a` equal `b`. `describe` is given what stands for the value of each.
  template <typename Describe>
  static std::vector<Requirement> equality(const Formula& a, const Formula& b,
                                           const Describe& describe) {
    return {{a, b, describe(kLeft, kRight)}, {b, a, describe(kRight, kLeft)}};
  }

  bool always_holds() const { return is_at_most(left, right); }
  bool holds_at(const SymbolValues& values) const {
    return left.evaluate(values) <= right.evaluate(values);
  }

  std::string message_at(const SymbolValues& values) const {
    std::string text;
    for (const char c : message) {
      const bool is_value = c == kLeft || c == kRight;
      text += is_value ? std::to_string((c == kLeft ? left : right).evaluate(values))
                       : std::string(1, c);
    }
    return text;
  }
};

}  // namespace nncc
