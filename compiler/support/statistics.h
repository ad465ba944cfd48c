#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace nncc {

/// The value that `share` of the values do not exceed. There must be at least one.
inline double percentile(std::vector<double> values, double share) {
  const auto rank = static_cast<int64_t>(std::ceil(share * static_cast<double>(values.size())));
  std::ranges::nth_element(values, values.begin() + rank - 1);
  return values[rank - 1];
}

inline double median(std::vector<double> values) { return percentile(std::move(values), 0.5); }

}  // namespace nncc
