#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace nncc {

/// A size: a constant, or a polynomial in named, bounded dimensions and their quotients.
/// Whatever could be negative or overflow within those bounds is a UserError to construct.
/// Equal polynomials compare equal however they were written.
class Dim {
 public:
  Dim(int64_t value = 0);  // NOLINT(google-explicit-constructor): a number is a size.
  static Dim named(const std::string& name, int64_t lowest, int64_t highest);

  bool is_constant() const { return polynomial_ == nullptr; }
  /// Throws a UserError if the size is chosen at run time.
  int64_t value() const;
  int64_t lowest() const { return lowest_; }
  int64_t highest() const { return highest_; }
  int64_t evaluate(const std::map<std::string, int64_t>& named_sizes) const;
  std::string to_string() const;

  Dim operator+(const Dim& other) const;
  Dim operator-(const Dim& other) const;
  Dim operator*(const Dim& other) const;
  /// Rounds down.
  Dim operator/(int64_t divisor) const;
  /// Adds an amount that may be negative.
  Dim plus(int64_t amount) const;
  bool operator==(const Dim& other) const;

 private:
  struct Atom;
  struct Polynomial;

  explicit Dim(Polynomial polynomial);
  Polynomial polynomial() const;

  int64_t lowest_ = 0;
  int64_t highest_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

}  // namespace nncc
