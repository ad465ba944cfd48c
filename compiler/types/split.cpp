#include "compiler/types/split.h"

#include <algorithm>
#include <bit>

#include "support/integers.h"

namespace nncc {

Split Split::of(const Dim& extent, int64_t factor, Tail tail) {
  ensure(extent.highest() >= 1, "an empty loop cannot be split");
  Split split;
  split.extent_ = extent;
  split.factor_ = std::clamp<int64_t>(factor, 1, extent.highest());
  const bool is_legal =
      tail == Tail::Mask || (tail == Tail::Overlap && extent.lowest() >= split.factor_);
  if (!divide_exactly(extent, split.factor_)) split.tail_ = is_legal ? tail : Tail::Remainder;
  return split;
}

Split Split::balanced(const Dim& extent, int64_t limit) {
  const int64_t typical = typical_extent(extent);
  return of(extent, ceil_div(typical, of(typical, limit).tiles().value()));
}

Split Split::into(int64_t extent, int64_t count) {
  return of(extent, ceil_div(extent, std::max<int64_t>(count, 1)));
}

Dim Split::even_size() const {
  if (extent_.is_constant()) return factor_;
  return min(max(ceil_div(extent_, max(tiles(), 1)), 0), factor_);
}

int64_t Split::start(int64_t tile) const {
  return std::min(tile * factor_, extent_.value() - size(tile));
}

int64_t Split::size(int64_t tile) const {
  return tail_ == Tail::Remainder && tile == tiles() - 1 ? extent_.value() % factor_ : factor_;
}

std::vector<Piece> Split::pieces() const {
  if (tail_ == Tail::None || tail_ == Tail::Overlap) return {Piece(0, tiles(), factor_, factor_)};
  const Formula whole = whole_tiles();
  const Formula left = rest();
  std::vector<Piece> all = {Piece(0, whole, factor_, factor_)};
  if (tail_ == Tail::Mask) {
    all.push_back(Piece(whole, min(left, 1), factor_, factor_));
  } else if (left.is_constant()) {
    all.push_back(Piece(whole, 1, left.value(), factor_));
  } else {
    for (auto size = static_cast<int64_t>(std::bit_floor<uint64_t>(factor_ - 1)); size > 0;
         size /= 2) {
      const Formula offset = left / (2 * size) * (2 * size);
      const Formula digit = min((left - offset) / size, 1);
      if (digit.highest() > 0) all.push_back(Piece(whole, digit, size, factor_, offset));
    }
  }
  return all;
}

std::vector<Piece> Split::pieces_with_single_rest() const {
  if (tail_ != Tail::Remainder || rest().is_constant()) return pieces();
  return {Piece(0, whole_tiles(), factor_, factor_),
          Piece(0, rest(), 1, 1, whole_tiles() * factor_)};
}

std::vector<Piece> Split::pieces_around(const Split& inner) const {
  const Dim& elements = inner.extent();
  if (elements.is_constant() && inner.tail() != Tail::Mask) return pieces();
  const int64_t width = factor_ * inner.factor();
  const Piece whole(0, elements / width, factor_, factor_);
  if (divide_exactly(elements, width)) return {whole};
  return {whole, Piece(whole.tiles(), min(elements % width, 1), factor_, factor_)};
}

int64_t FactorRange::clamp(int64_t factor, int64_t extent) const {
  return Split::of(extent, std::min(std::max(factor, least), most)).factor();
}

std::vector<Split> candidate_splits(int64_t extent, FactorRange range) {
  constexpr int64_t kSmall = 16;
  Ints factors;
  const auto offer = [&](int64_t factor) { factors.push_back(range.clamp(factor, extent)); };
  for (int64_t small = 1; small <= kSmall; ++small) offer(small);
  // Register tiles end here, and templates ask for thousands of them.
  if (range.most > kSmall) {
    for (int64_t small = 1; small <= kSmall; ++small) offer(ceil_div(extent, small));
    for (int64_t power = kSmall; power < extent; power *= 2) offer(power);
    for (int64_t divisor = 1; divisor * divisor <= extent; ++divisor) {
      if (extent % divisor != 0) continue;
      offer(divisor);
      offer(extent / divisor);
    }
    std::ranges::sort(factors);
  }
  factors.erase(std::unique(factors.begin(), factors.end()), factors.end());
  std::vector<Split> splits;
  for (const int64_t factor : factors) splits.push_back(Split::of(extent, factor));
  return splits;
}

}  // namespace nncc
