#include <bit>
#include <cmath>

#include "compiler/types/tensor.h"
#include "support/text.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

TEST(Dim, CannotBeNegativeOrOverflow) {
  EXPECT_THAT([] { return Dim(-1); }, refuses_with("negative"));
  EXPECT_THAT([] { return Dim(Dim(3) - 4); }, refuses_with("negative"));
  EXPECT_THAT([] { return Dim(INT64_MAX) + 1; }, refuses_with("overflows"));
  EXPECT_THAT([] { return Dim(int64_t{1} << 32) * (int64_t{1} << 32); }, refuses_with("overflows"));
  EXPECT_THAT([] { return Dim(3) / 0; }, refuses_with("divided by 0"));
  EXPECT_THAT([] { return Dim(Dim::named("n", 1, 8) - 2); }, refuses_with("negative"));
}

TEST(Dim, EqualPolynomialsAreEqual) {
  const Dim n = Dim::named("n", 1, 8);
  const Dim m = Dim::named("m", 2, 5);
  EXPECT_EQ((n + 1) * (m + 2), m * n + n * 2 + m + 2);
  EXPECT_EQ(n * 6 / 3, n + n);
  EXPECT_EQ((n * 2 - 1) / 2, n - 1);
  EXPECT_EQ(n + 3 - n, 3);
  EXPECT_NE(n, m);
  EXPECT_NE(n / 2 * 2, n);
}

TEST(Dim, KnowsItsBoundsAndEvaluates) {
  const Dim strided = (Dim::named("width", 16, 1920) - 3) / 2 + 1;
  EXPECT_EQ(strided.lowest(), 7);
  EXPECT_EQ(strided.highest(), 959);
  EXPECT_EQ(strided.evaluate({{"width", 100}}), 49);
  EXPECT_THAT([&] { return strided.value(); }, refuses_with("compile time"));
}

TEST(Formula, ASizePaddedToAMultipleIsAtLeastThatMultiple) {
  const Formula size = Dim::named("n", 1, 13);
  const Formula padded = size + (-size - -size / 4 * 4);
  EXPECT_EQ(padded.lowest(), 4);
  EXPECT_EQ(padded.highest(), 16);
}

TEST(Formula, SoIsAQuotientThatIsPaddedToAMultiple) {
  const Formula size = (Dim::named("n", 5, 30) + 7) / 9;
  const Formula padded = size + size % 2;
  EXPECT_EQ(padded.lowest(), 2);
  EXPECT_EQ(padded.highest(), 4);
}

/// A formula, and the same arithmetic on numbers.
struct Twin {
  Formula formula;
  std::function<int64_t(int64_t n, int64_t m)> direct;
};

Twin random_formula(Random& random, int depth) {
  if (depth == 0 || random.one_in(6)) {
    const int64_t number = random.between(-4, 9);
    if (random.one_in(3)) return {number, [=](int64_t, int64_t) { return number; }};
    if (random.one_in(2)) return {Dim::named("n", 1, 11), [](int64_t n, int64_t) { return n; }};
    return {Dim::named("m", 0, 6), [](int64_t, int64_t m) { return m; }};
  }
  const Twin a = random_formula(random, depth - 1);
  const Twin b = random_formula(random, depth - 1);
  const auto both = [&](const Formula& formula, auto combine) {
    return Twin{formula,
                [=](int64_t n, int64_t m) { return combine(a.direct(n, m), b.direct(n, m)); }};
  };
  switch (random.between(0, 6)) {
    case 0:
      return both(a.formula + b.formula, std::plus<int64_t>());
    case 1:
      return both(a.formula - b.formula, std::minus<int64_t>());
    case 2:
      return both(a.formula * b.formula, std::multiplies<int64_t>());
    case 3:
      return both(min(a.formula, b.formula), [](int64_t x, int64_t y) { return std::min(x, y); });
    case 4:
      return both(less(a.formula, b.formula), [](int64_t x, int64_t y) { return int64_t{x < y}; });
    default:
      return both(a.formula / max(b.formula, 1), [](int64_t x, int64_t y) {
        return std::llround(std::floor(static_cast<double>(x) / std::max<double>(y, 1)));
      });
  }
}

TEST(Formula, SimplifiesWithoutChangingValuesAndKeepsToItsBounds) {
  Random random;
  for (int64_t round = 0; round < rounds(500); ++round) {
    const auto [formula, direct] = random_formula(random, 4);
    for (int64_t point = 0; point < int64_t{11} * 7; ++point) {
      const int64_t n = 1 + point / 7;
      const int64_t m = point % 7;
      const int64_t value = direct(n, m);
      ASSERT_EQ(formula.evaluate({{"n", n}, {"m", m}}), value) << formula.to_string();
      ASSERT_LE(formula.lowest(), value) << formula.to_string();
      ASSERT_GE(formula.highest(), value) << formula.to_string();
    }
  }
}

TEST(ShortFloat, EveryFloat16SurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto value = static_cast<double>(std::bit_cast<Float16>(static_cast<uint16_t>(bits)));
    ASSERT_EQ(std::isnan(value), bits % 0x8000 > 0x7c00);
    ASSERT_TRUE(std::isnan(value) || std::bit_cast<uint16_t>(Float16(value)) == bits) << bits;
  }
}

TEST(ShortFloat, RoundsToNearestEven) {
  const auto bits = [](auto value) { return std::bit_cast<uint16_t>(value); };
  EXPECT_EQ(bits(Float16(1)), 0x3c00);
  EXPECT_EQ(bits(Float16(2049)), bits(Float16(2048)));
  EXPECT_EQ(bits(Float16(2051)), bits(Float16(2052)));
  EXPECT_EQ(bits(Float16(65519)), 0x7bff);
  EXPECT_EQ(bits(Float16(65520)), 0x7c00);
  EXPECT_EQ(bits(Float16(std::ldexp(1, -24))), 1);
  EXPECT_EQ(bits(BFloat16(-1.5)), 0xbfc0);
}

TEST(Tensor, RefusesWhatDoesNotFit) {
  EXPECT_THAT([] { return Tensor(DType::Float32, {2}, "abc"); }, refuses_with("needs 8 bytes"));
  EXPECT_THAT([] { return Tensor(DType::Float32, {1 << 20, 1 << 20}, ""); },
              refuses_with("too large"));
  EXPECT_THAT([] { return Tensor(DType::Int8, Ints(17, 1), "a"); }, refuses_with("rank 17"));
}

TEST(Text, NamesCannotControlATerminalOrAShell) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff\xc2\x9b\xc3\xa9"), "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9");
  EXPECT_EQ(shell_word("x:0=1x3"), "x:0=1x3");
  EXPECT_EQ(shell_word("it's $(x)"), "'it'\\''s $(x)'");
}

}  // namespace
}  // namespace nncc::testing
