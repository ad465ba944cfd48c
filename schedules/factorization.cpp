#include "schedules/factorization.h"

#include <algorithm>

#include "compiler/support/integers.h"

namespace nncc {

Split Split::of(int64_t extent, int64_t factor, Tail tail) {
  ensure(extent >= 1, "an empty loop cannot be split");
  Split split;
  split.extent_ = extent;
  split.factor_ = std::clamp<int64_t>(factor, 1, extent);
  if (extent % split.factor_ != 0) split.tail_ = tail == Tail::Overlap ? tail : Tail::Remainder;
  return split;
}

Split Split::balanced(int64_t extent, int64_t limit) {
  return of(extent, ceil_div(extent, of(extent, limit).tiles()));
}

int64_t Split::tiles() const { return ceil_div(extent_, factor_); }

int64_t Split::start(int64_t tile) const { return std::min(tile * factor_, extent_ - size(tile)); }

int64_t Split::size(int64_t tile) const {
  return tail_ == Tail::Remainder && tile == tiles() - 1 ? extent_ % factor_ : factor_;
}

std::vector<Piece> Split::pieces() const {
  if (tail_ != Tail::Remainder) return {{0, tiles(), factor_}};
  return {{0, tiles() - 1, factor_}, {tiles() - 1, 1, extent_ % factor_}};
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
