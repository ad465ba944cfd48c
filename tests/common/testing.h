#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "compiler/ir/graph.h"

namespace nncc::testing {

/// Seeded from NNCC_TEST_SEED, or with a fixed number, and from the name of the running test.
/// A failure within its lifetime prints the seed.
class Random {
 public:
  Random();

  /// Both bounds included.
  int64_t between(int64_t least, int64_t most);
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t pick(const Ints& options) { return options[between(0, std::ssize(options) - 1)]; }
  /// Floats from -1 to 1.
  Tensor tensor(const Ints& sizes);

 private:
  int64_t seed_;
  std::mt19937_64 engine_;
  ::testing::ScopedTrace trace_;
};

/// How many cases a random test tries: `usual`, unless NNCC_TEST_ROUNDS is set.
int64_t rounds(int64_t usual);
/// The same for cases that are compiled. Unless NNCC_TEST_LONG is 1, it tries only a third.
int64_t slow_rounds(int64_t thorough);

/// Within `tolerance` times the largest expected magnitude, with NaN and infinity in the same
/// places.
::testing::AssertionResult is_close(const Tensor& got, const Tensor& expected, double tolerance);

/// Matches a callable that throws a UserError with `text` in its message.
inline auto refuses_with(const std::string& text) {
  return ::testing::ThrowsMessage<UserError>(::testing::HasSubstr(text));
}

}  // namespace nncc::testing
