#include "compiler/types/split.h"

#include <algorithm>

#include "schedules/chooser.h"
#include "tests/common/testing.h"

namespace nncc {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::ElementsAre;

constexpr int64_t kLargestExtent = 4096;

/// Tiles are not empty, stay within the extent, leave no gap, and overlap only if that was allowed.
AssertionResult covers(const Split& split, int64_t extent, bool may_overlap) {
  int64_t covered = 0;
  int64_t tile = 0;
  for (const Piece& piece : split.pieces()) {
    if (piece.tiles().value() < 1 || piece.size() < 1 || piece.first_tile() != tile)
      return AssertionFailure() << "a bad piece";
    for (; tile < piece.end_tile().value(); ++tile) {
      const int64_t start = split.start(tile);
      if (split.size(tile) != piece.size() || start < 0 || start > covered ||
          (start < covered && !may_overlap)) {
        return AssertionFailure() << extent << " by " << split.factor() << ": tile " << tile
                                  << " starts at " << start;
      }
      covered = start + piece.size();
    }
  }
  if (covered != extent || tile != split.tiles())
    return AssertionFailure() << extent << " by " << split.factor() << " covers " << covered;
  return ::testing::AssertionSuccess();
}

TEST(Split, IsLegalForEveryExtentAndAnyWish) {
  for (int64_t extent = 1; extent <= kLargestExtent; ++extent) {
    for (const int64_t wish :
         Ints{INT64_MIN, -1, 0, 1, 2, 3, 6, 8, 16, extent - 1, extent, extent + 1, INT64_MAX}) {
      ASSERT_TRUE(covers(Split::of(extent, wish), extent, false));
      ASSERT_TRUE(covers(Split::of(extent, wish, Tail::Overlap), extent, true));
      ASSERT_TRUE(covers(Split::of(extent, wish, Tail::None), extent, false));
      ASSERT_TRUE(covers(Split::balanced(extent, wish), extent, false));
      ASSERT_LE(Split::balanced(extent, wish).factor(), std::max<int64_t>(wish, 1));
    }
  }
}

TEST(CandidateSplits, AreNeverEmptyAndHoldEveryDivisor) {
  for (int64_t extent = 1; extent <= kLargestExtent; ++extent) {
    Ints factors;
    for (const Split& split : candidate_splits(extent)) {
      ASSERT_TRUE(covers(split, extent, false));
      ASSERT_EQ(split.tail() == Tail::None, extent % split.factor() == 0);
      factors.push_back(split.factor());
    }
    for (int64_t divisor = 1; divisor <= extent; ++divisor) {
      ASSERT_TRUE(extent % divisor != 0 || std::ranges::binary_search(factors, divisor))
          << extent << " / " << divisor;
    }
  }
}

TEST(CandidateSplits, SurviveConstraintsThatNoFactorMeets) {
  for (int64_t extent = 1; extent <= kLargestExtent; ++extent) {
    for (const FactorRange range :
         {FactorRange{4, 6}, {1, 0}, {-3, -1}, {9, 2}, {extent + 1, extent + 9}}) {
      const std::vector<Split> splits = candidate_splits(extent, range);
      ASSERT_FALSE(splits.empty());
      for (const Split& split : splits) {
        ASSERT_TRUE(covers(split, extent, false));
        ASSERT_LE(split.factor(), std::max<int64_t>(range.most, 1));
      }
    }
  }
}

TEST(CandidateSplits, OfferTilesThatDoNotDivideAPrime) {
  Ints factors;
  for (const Split& split : candidate_splits(53, {4, 8})) factors.push_back(split.factor());
  EXPECT_THAT(factors, ElementsAre(4, 5, 6, 7, 8));
}

/// The elements that the pieces of a split of "n" visit, in rising order.
Ints visited_by(const std::vector<Piece>& pieces, int64_t extent) {
  const auto now = [&](const Formula& formula) { return formula.evaluate({{"n", extent}}); };
  Ints visited;
  for (const Piece& piece : pieces) {
    for (int64_t tile = now(piece.first_tile()); tile < now(piece.end_tile()); ++tile) {
      const int64_t start = tile * piece.stride() + now(piece.offset());
      std::ranges::copy(iota(start, start + piece.size()), std::back_inserter(visited));
    }
  }
  std::ranges::sort(visited);
  return visited;
}

TEST(Split, CoversEverySizeOfARangeExactlyOnce) {
  constexpr int64_t kMost = 70;
  for (int64_t wish = 0; wish <= kMost + 1; ++wish) {
    const Split split = Split::of(Dim::named("n", 0, kMost), wish, Tail::Overlap);
    for (const std::vector<Piece>& pieces : {split.pieces(), split.pieces_with_single_rest()}) {
      for (int64_t extent = 0; extent <= kMost; ++extent)
        ASSERT_EQ(visited_by(pieces, extent), iota(0, extent)) << "by " << wish;
    }
  }
}

TEST(Split, GroupsMaskedVectorsIntoPanelsOfFullSize) {
  const Split vectors = Split::of(Dim::named("n", 0, 20), 4, Tail::Mask);
  const std::vector<Piece> pieces = Split::of(vectors.tiles(), 3).pieces_around(vectors);
  EXPECT_THAT(visited_by(pieces, 0), ElementsAre());
  EXPECT_EQ(visited_by(pieces, 1), iota(0, 3));
  EXPECT_EQ(visited_by(pieces, 12), iota(0, 3));
  EXPECT_EQ(visited_by(pieces, 13), iota(0, 6));
}

TEST(Split, IntoACountHasNoMoreTilesThanThat) {
  EXPECT_EQ(Split::into(10, 4).factor(), 3);
  EXPECT_EQ(Split::into(3, 8).tiles(), 3);
  EXPECT_EQ(Split::into(7, 0).tiles(), 1);
}

static_assert(!std::is_default_constructible_v<Piece> &&
              !std::is_constructible_v<Piece, Formula, Formula, int64_t, int64_t>);

TEST(Split, RefusesAnEmptyLoop) { EXPECT_THROW(Split::of(0, 4), InternalError); }

TEST(Chooser, MovesAnyAnswerToTheNearestOption) {
  Chooser chooser = Chooser::replaying({{"a", 0}, {"b", INT64_MAX}, {"c", 7}, {"e", INT64_MIN}});
  EXPECT_EQ(chooser.split("a", 7, {}, 3).factor(), 1);
  EXPECT_EQ(chooser.split("b", 100, {1, 6}, 3).factor(), 6);
  EXPECT_EQ(chooser.choose("c", {1, 8}, 4), 8);
  EXPECT_EQ(chooser.split("d", 100, {}, 37).factor(), 37);
  EXPECT_FALSE(chooser.flag("e", true));
  EXPECT_EQ(chooser.choices().size(), 5);
}

}  // namespace
}  // namespace nncc
