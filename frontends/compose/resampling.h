#pragma once

#include "frontends/compose/term.h"

/// Resizing. Its tables are part of the graph, and fold into constants where the sizes are fixed.
namespace nncc::compose {

/// Area takes the share of a pixel that a result covers. Those after it also blur where nothing is
/// resized.
enum class Filter : uint8_t {
  Nearest,
  Linear,
  Cubic,
  Lanczos1,
  Lanczos3,
  Lanczos5,
  Box,
  Area,
  Gaussian,
  Mitchell
};

struct Resampling {
  Filter filter = Filter::Nearest;
  double cubic_coefficient = -0.75;
  /// Widens the filter by this factor, to antialias when shrinking.
  double stretch = 1;
  /// Drops taps that fall outside the input, instead of reading its edge.
  bool exclude_outside = false;
};

/// One axis of a resize.
struct Samples {
  int64_t axis = 0;
  Resampling resampling;
  /// A vector of floats: where each result lies on the input. For the nearest filter the caller has
  /// rounded them, since frameworks disagree on how.
  Term centres;
  /// A scalar, where the sizes of a run decide the stretch. That of the resampling is then the
  /// most.
  std::optional<Term> stretch;
};

/// Leaves out the axes on which it is known that nothing changes.
Value resample(Builder& builder, Value x, std::span<const Samples> axes);

}  // namespace nncc::compose
