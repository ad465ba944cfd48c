#pragma once

#include <cstdint>
#include <vector>

#include "compiler/types/dim.h"

/// Guarded factorization: the only place where a loop is split.
namespace nncc {

/// What becomes of the elements that whole tiles leave over.
enum class Tail : uint8_t {
  None,       ///< The factor divides the extent.
  Remainder,  ///< A last, smaller tile. Legal everywhere.
  Overlap,    ///< The last tile moves inwards, so some elements are visited twice.
  Mask,       ///< The last tile reaches past the extent, and its code leaves that part out.
};

/// Consecutive tiles of one size, which can share their code. Only a Split makes one, so its size
/// is a constant, and at least 1.
class Piece {
 public:
  const Formula& first_tile() const { return first_tile_; }
  const Formula& tiles() const { return tiles_; }
  Formula end_tile() const { return first_tile_ + tiles_; }
  int64_t size() const { return size_; }
  /// Tile number t starts at `t * stride() + offset()`, unless it overlaps the one before.
  int64_t stride() const { return stride_; }
  const Formula& offset() const { return offset_; }

 private:
  friend class Split;
  Piece(Formula first_tile, Formula tiles, int64_t size, int64_t stride, Formula offset = 0)
      : first_tile_(std::move(first_tile)),
        tiles_(std::move(tiles)),
        size_(size),
        stride_(stride),
        offset_(std::move(offset)) {}

  Formula first_tile_;
  Formula tiles_;
  int64_t size_;
  int64_t stride_;
  Formula offset_;
};

/// An extent cut into tiles. Whatever is asked for, the factor is at least 1, and at most what the
/// extent can be. No tile is empty. An extent that is chosen at run time may be 0, and have none.
class Split {
 public:
  /// One tile of one element.
  Split() = default;
  /// The legal split nearest to `factor`. `tail` applies if the factor does not divide the extent,
  /// and if it is legal. Tensors that are always empty never reach a schedule.
  static Split of(const Dim& extent, int64_t factor, Tail tail = Tail::Remainder);
  /// The fewest tiles of at most `limit` elements, as even as they can be at the typical extent.
  static Split balanced(const Dim& extent, int64_t limit);
  /// At most `count` tiles, of the smallest size that takes no more.
  static Split into(int64_t extent, int64_t count);

  const Dim& extent() const { return extent_; }
  int64_t factor() const { return factor_; }
  Tail tail() const { return tail_; }
  Dim tiles() const { return ceil_div(extent_, factor_); }
  /// The tiles that have `factor` elements of their own, and the elements that those leave.
  Formula whole_tiles() const { return extent_ / factor_; }
  Formula rest() const { return extent_ % factor_; }
  /// A size with which `tiles` cover the extent. If that is open, it is the least, so that they
  /// hardly overlap.
  Dim even_size() const;
  /// What costs are estimated with.
  Split typical() const { return of(typical_extent(extent_), factor_, tail_); }
  /// These two are for a fixed extent.
  int64_t start(int64_t tile) const;
  int64_t size(int64_t tile) const;
  /// The whole tiles, then the remainder if there is one. A remainder that is known only at run
  /// time has a piece for each of its binary digits, with one tile or none.
  std::vector<Piece> pieces() const;
  /// The same, but a remainder that is known only at run time is one piece, whose tiles are single
  /// elements.
  std::vector<Piece> pieces_with_single_rest() const;
  /// For a split of the tiles of `inner`. Where those are masked or of an open number, the last
  /// tile of this has the full size, and is to be masked.
  std::vector<Piece> pieces_around(const Split& inner) const;

  static int64_t typical_extent(const Dim& extent) {
    return std::max<int64_t>(extent.typical(), 1);
  }

 private:
  Dim extent_ = 1;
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
