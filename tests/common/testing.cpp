#include "tests/common/testing.h"

#include <cmath>
#include <cstdlib>

#include "support/text.h"

namespace nncc::testing {
namespace {

int64_t from_environment(const char* name, int64_t absent) {
  const char* text = std::getenv(name);
  return text != nullptr ? parse_integer(text).value_or(absent) : absent;
}

std::mt19937_64 seeded_engine(int64_t seed) {
  const std::string text =
      fmt::format("{} {}", seed, ::testing::UnitTest::GetInstance()->current_test_info()->name());
  std::seed_seq sequence(text.begin(), text.end());
  return std::mt19937_64(sequence);
}

}  // namespace

Random::Random()
    : seed_(from_environment("NNCC_TEST_SEED", 1)),
      engine_(seeded_engine(seed_)),
      trace_(__FILE__, __LINE__, fmt::format("NNCC_TEST_SEED={}", seed_)) {}

int64_t Random::between(int64_t least, int64_t most) {
  return std::uniform_int_distribution(least, most)(engine_);
}

Tensor Random::tensor(const Ints& sizes) {
  std::vector<float> values(product(sizes));
  for (float& value : values) value = std::uniform_real_distribution(-1.0F, 1.0F)(engine_);
  return Tensor::of_floats(sizes, values);
}

int64_t rounds(int64_t usual) { return from_environment("NNCC_TEST_ROUNDS", usual); }

int64_t slow_rounds(int64_t thorough) {
  return rounds(from_environment("NNCC_TEST_LONG", 0) != 0 ? thorough : (thorough + 2) / 3);
}

::testing::AssertionResult is_close(const Tensor& got, const Tensor& expected, double tolerance) {
  if (got.type() != expected.type()) {
    return ::testing::AssertionFailure()
           << to_string(got.type()) << " is not " << to_string(expected.type());
  }
  const std::vector<double> values = got.reals();
  const std::vector<double> wanted = expected.reals();
  double largest = 1;
  for (const double value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool same = values[i] == wanted[i] || (std::isnan(values[i]) && std::isnan(wanted[i]));
    if (!same && !(std::abs(values[i] - wanted[i]) <= tolerance * largest)) {
      return ::testing::AssertionFailure()
             << "element " << i << " is " << values[i] << ", not " << wanted[i];
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace nncc::testing
