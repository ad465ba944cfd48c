#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace nncc {

/// Of calls, loops and branches within each other.
constexpr int kMaxNesting = 64;
/// Of the sizes, axes or indices that an operator needs at compile time.
constexpr int64_t kMaxListLength = 1 << 20;

void check_nesting(int depth);

/// A few bytes of a file can ask for any amount of work, through a call within a call or a constant
/// that is only a shape. While a Budget lives, this thread may do an amount that grows with the
/// size of the model; beyond that, spending throws a UserError. docs/limits.md has the amounts.
class Budget {
 public:
  explicit Budget(int64_t model_bytes);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  /// Another file belongs to the model. Each counts once.
  static void add_file(const std::string& path, int64_t bytes);

  /// `bytes` are those of their names and attributes.
  static void spend_on_nodes(int64_t count, int64_t bytes = 0);
  /// Also enforces kMaxListLength.
  static void spend_on_list(int64_t length);
  /// `terms` counts the elements that are computed, times the terms that each sums over.
  static void spend_on_constant(int64_t bytes, double terms = 0);

 private:
  Budget* outer_;
  double model_bytes_;
  std::set<std::string> files_;
  double nodes_ = 0;
  double constant_bytes_ = 0;
  double terms_ = 0;
};

}  // namespace nncc
