#include "frontends/compose/trip_count.h"

#include <algorithm>
#include "support/text.h"

namespace nncc::compose {

TripCount count_trips(const Formula& condition, const Symbol& iteration) {
  if (condition.lowest() > 0) return {std::nullopt, true};
  const auto outermost = condition.outermost();
  if (const auto* parts = std::get_if<Formula::Parts>(&outermost)) {
    if (parts->operation == Formula::Operation::Min) {
      const TripCount left = count_trips(parts->left, iteration);
      const TripCount right = count_trips(parts->right, iteration);
      return {left.most && right.most ? min(*left.most, *right.most)
                                      : (left.most ? left.most : right.most),
              left.is_exact && right.is_exact};
    }
    if (parts->operation == Formula::Operation::Max) {
      if (parts->right.highest() <= 0) return count_trips(parts->left, iteration);
      if (parts->left.highest() <= 0) return count_trips(parts->right, iteration);
    }
  }
  // What is left of a comparison is a margin that shrinks evenly.
  const auto at = [&](int64_t value) { return condition.substituted({{iteration.name, value}}); };
  const Formula margin = at(0);
  const Formula step = margin - at(1);
  if (!step.is_constant() || step.value() <= 0 || !precedes(margin, iteration) ||
      condition != margin - step * Formula::of(iteration))
    return {};
  return {ceil_div(max(margin, 0), step), true};
}

bool precedes(const Formula& formula, const Symbol& symbol) {
  const auto number = [](const Symbol& some) {
    return some.is_generated() ? parse_integer(some.name.substr(1)).value_or(0) : 0;
  };
  Symbols symbols;
  formula.collect_symbols(symbols);
  return std::ranges::all_of(
      symbols, [&](const auto& entry) { return number(entry.second) < number(symbol); });
}

}  // namespace nncc::compose
