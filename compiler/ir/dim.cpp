#include "compiler/ir/dim.h"

#include <algorithm>
#include <vector>

#include "compiler/support/integers.h"

namespace nncc {

/// A named dimension, or a quotient that does not divide evenly. Its text identifies it.
struct Dim::Atom {
  std::string text;
  int64_t lowest = 0;
  int64_t highest = 0;
  std::string name;
  Dim dividend;
  int64_t divisor = 1;

  bool operator==(const Atom& other) const { return text == other.text; }
  auto operator<=>(const Atom& other) const { return text <=> other.text; }
};

struct Dim::Polynomial {
  /// From the sorted factors of a term to its coefficient. The constant term has no factors.
  std::map<std::vector<Atom>, int64_t> terms;

  void add(const std::vector<Atom>& factors, int64_t coefficient) {
    int64_t& total = terms[factors];
    total = checked_add(total, coefficient);
    if (total == 0) terms.erase(factors);
  }
};

Dim::Dim(int64_t value) : lowest_(value), highest_(value) {
  require(value >= 0, "a size would be negative ({})", value);
}

Dim::Dim(Polynomial polynomial) {
  for (const auto& [factors, coefficient] : polynomial.terms) {
    int64_t low = coefficient;
    int64_t high = coefficient;
    for (const Atom& atom : factors) {
      low = checked_multiply(low, atom.lowest);
      high = checked_multiply(high, atom.highest);
    }
    lowest_ = checked_add(lowest_, std::min(low, high));
    highest_ = checked_add(highest_, std::max(low, high));
  }
  require(lowest_ >= 0, "a size would be negative ({})", lowest_);
  if (lowest_ != highest_) polynomial_ = std::make_shared<Polynomial>(std::move(polynomial));
}

Dim Dim::named(const std::string& name, int64_t lowest, int64_t highest) {
  require(lowest >= 0 && lowest <= highest, "{}..{} is not a range of sizes", lowest, highest);
  Polynomial polynomial;
  polynomial.add({{.text = fmt::format("{}<{}..{}>", name, lowest, highest),
                   .lowest = lowest,
                   .highest = highest,
                   .name = name}},
                 1);
  return Dim(std::move(polynomial));
}

Dim::Polynomial Dim::polynomial() const {
  if (polynomial_) return *polynomial_;
  Polynomial constant;
  constant.add({}, lowest_);
  return constant;
}

int64_t Dim::value() const {
  if (!is_constant()) fail("the size {} must be known at compile time", to_string());
  return lowest_;
}

int64_t Dim::evaluate(const std::map<std::string, int64_t>& named_sizes) const {
  int64_t total = 0;
  for (auto [factors, term] : polynomial().terms) {
    for (const Atom& atom : factors) {
      term *= atom.name.empty() ? atom.dividend.evaluate(named_sizes) / atom.divisor
                                : named_sizes.at(atom.name);
    }
    total += term;
  }
  return total;
}

std::string Dim::to_string() const {
  if (is_constant()) return std::to_string(lowest_);
  // Added terms come first, so that no partial sum is negative when the text is read back.
  std::string added;
  std::string subtracted;
  for (const auto& [factors, coefficient] : polynomial_->terms) {
    std::vector<std::string> parts;
    if (std::abs(coefficient) != 1 || factors.empty()) {
      parts.push_back(std::to_string(std::abs(coefficient)));
    }
    for (const Atom& atom : factors) parts.push_back(atom.text);
    (coefficient > 0 ? added : subtracted) +=
        fmt::format("{}{}", coefficient > 0 ? '+' : '-', fmt::join(parts, "*"));
  }
  return added.substr(1) + subtracted;
}

Dim Dim::operator+(const Dim& other) const {
  if (is_constant() && other.is_constant()) return checked_add(lowest_, other.lowest_);
  Polynomial sum = polynomial();
  for (const auto& [factors, coefficient] : other.polynomial().terms) sum.add(factors, coefficient);
  return Dim(std::move(sum));
}

Dim Dim::operator-(const Dim& other) const {
  Polynomial difference = polynomial();
  for (const auto& [factors, coefficient] : other.polynomial().terms) {
    difference.add(factors, -coefficient);
  }
  return Dim(std::move(difference));
}

Dim Dim::operator*(const Dim& other) const {
  if (is_constant() && other.is_constant()) return checked_multiply(lowest_, other.lowest_);
  Polynomial result;
  for (const auto& [left, left_coefficient] : polynomial().terms) {
    for (const auto& [right, right_coefficient] : other.polynomial().terms) {
      std::vector<Atom> factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      result.add(factors, checked_multiply(left_coefficient, right_coefficient));
    }
  }
  return Dim(std::move(result));
}

Dim Dim::operator/(int64_t divisor) const {
  require(divisor > 0, "a size cannot be divided by {}", divisor);
  if (is_constant()) return lowest_ / divisor;
  Polynomial quotient;
  for (const auto& [factors, coefficient] : polynomial_->terms) {
    const bool inexact = coefficient % divisor != 0;
    if (inexact && !factors.empty()) {
      Polynomial opaque;
      opaque.add({{.text = fmt::format("(({})/{})", to_string(), divisor),
                   .lowest = lowest_ / divisor,
                   .highest = highest_ / divisor,
                   .dividend = *this,
                   .divisor = divisor}},
                 1);
      return Dim(std::move(opaque));
    }
    quotient.add(factors, coefficient / divisor - (inexact && coefficient < 0 ? 1 : 0));
  }
  return Dim(std::move(quotient));
}

Dim Dim::plus(int64_t amount) const {
  Polynomial sum = polynomial();
  sum.add({}, amount);
  return Dim(std::move(sum));
}

bool Dim::operator==(const Dim& other) const {
  if (is_constant() || other.is_constant()) {
    return lowest_ == other.lowest_ && highest_ == other.highest_;
  }
  return polynomial_->terms == other.polynomial_->terms;
}

}  // namespace nncc
