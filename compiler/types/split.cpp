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

int64_t Split::start(int64_t tile) const {
  return std::min(tile * factor_, extent_.value() - size(tile));
}

int64_t Split::size(int64_t tile) const {
  return tail_ == Tail::Remainder && tile == tiles() - 1 ? extent_.value() % factor_ : factor_;
}

std::vector<Piece> Split::pieces() const {
  if (tail_ == Tail::None || tail_ == Tail::Overlap) return {{0, tiles(), factor_}};
  const Formula whole = extent_ / factor_;
  const Formula rest = extent_ % factor_;
  std::vector<Piece> all = {{0, whole, factor_}};
  if (tail_ == Tail::Mask) {
    all.push_back({whole, min(rest, 1), factor_});
  } else if (rest.is_constant()) {
    all.push_back({whole, 1, rest.value()});
  } else {
    for (auto size = static_cast<int64_t>(std::bit_floor<uint64_t>(factor_ - 1)); size > 0;
         size /= 2) {
      const Formula offset = rest / (2 * size) * (2 * size);
      const Formula digit = min((rest - offset) / size, 1);
      if (digit.highest() > 0) all.push_back({whole, digit, size, offset});
    }
  }
  return all;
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
