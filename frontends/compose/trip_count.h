#pragma once

#include "compiler/types/formula.h"

namespace nncc::compose {

/// What the condition of a loop says about how often it runs.
struct TripCount {
  std::optional<Formula> most;
  /// Whether the condition holds in all iterations before `most`.
  bool is_exact = false;
};

TripCount count_trips(const Formula& condition, const Symbol& iteration);

/// Whether all the symbols of `formula` were there before `symbol`.
bool precedes(const Formula& formula, const Symbol& symbol);

}  // namespace nncc::compose
