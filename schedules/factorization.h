#pragma once

#include <cstdint>
#include <vector>

/// Guarded factorization: the only place where a loop is split.
namespace nncc {

/// What becomes of the elements that whole tiles leave over.
enum class Tail : uint8_t {
  None,       ///< The factor divides the extent.
  Remainder,  ///< A last, smaller tile. Legal everywhere.
  Overlap,    ///< The last tile moves inwards, so some elements are visited twice.
};

/// Consecutive tiles of one size, which can share their code.
struct Piece {
  int64_t first_tile = 0;
  int64_t tiles = 0;
  int64_t size = 0;

  int64_t end_tile() const { return first_tile + tiles; }
};

/// An extent cut into tiles. Whatever is asked for, 1 <= factor <= extent: there is at least one
/// tile, none is empty, and none reaches past the extent.
class Split {
 public:
  /// One tile of one element.
  Split() = default;
  /// The legal split nearest to `factor`. `tail` applies if the factor does not divide the extent,
  /// which must be positive: empty tensors never reach a schedule.
  static Split of(int64_t extent, int64_t factor, Tail tail = Tail::Remainder);
  /// The fewest tiles of at most `limit` elements, as even as they can be.
  static Split balanced(int64_t extent, int64_t limit);

  int64_t extent() const { return extent_; }
  int64_t factor() const { return factor_; }
  Tail tail() const { return tail_; }
  int64_t tiles() const;
  int64_t start(int64_t tile) const;
  int64_t size(int64_t tile) const;
  /// The whole tiles, then the remainder if there is one.
  std::vector<Piece> pieces() const;

 private:
  int64_t extent_ = 1;
  int64_t factor_ = 1;
  Tail tail_ = Tail::None;
};

/// Bounds on a factor. Where they exclude every factor of an extent, the nearest one is allowed.
struct FactorRange {
  int64_t least = 1;
  int64_t most = INT64_MAX;

  int64_t clamp(int64_t factor, int64_t extent) const;
};

/// The splits worth trying, by rising factor: small factors, divisors, powers of two and even
/// shares. Never empty.
std::vector<Split> candidate_splits(int64_t extent, FactorRange range = {});

}  // namespace nncc
