#include "schedules/chooser.h"

#include <algorithm>
#include <set>

namespace nncc {

Chooser Chooser::replaying(std::map<std::string, int64_t> values) {
  return Chooser([values = std::move(values)](const Choice& choice) {
    const auto found = values.find(choice.name);
    return found != values.end() ? found->second : choice.preferred;
  });
}

int64_t Chooser::choose(std::string name, Ints options, int64_t preferred, Affects affects) {
  options.push_back(preferred);
  const std::set<int64_t> distinct(options.begin(), options.end());
  Choice choice{std::move(name), {distinct.begin(), distinct.end()}, preferred};
  choice.affects = affects;
  const int64_t wanted = std::clamp(policy_ ? policy_(choice) : preferred, choice.options.front(),
                                    choice.options.back());
  choice.value = std::ranges::min(choice.options, {},
                                  [&](int64_t option) { return std::abs(option - wanted); });
  return choices_.emplace_back(std::move(choice)).value;
}

bool Chooser::flag(std::string name, bool preferred, Affects affects) {
  return choose(std::move(name), {0, 1}, preferred ? 1 : 0, affects) != 0;
}

Split Chooser::split(std::string name, const Dim& extent, FactorRange range, int64_t preferred,
                     Affects affects) {
  const int64_t typical = Split::typical_extent(extent);
  Ints factors;
  for (const Split& candidate : candidate_splits(typical, range))
    factors.push_back(candidate.factor());
  return Split::of(extent,
                   choose(std::move(name), factors, range.clamp(preferred, typical), affects));
}

}  // namespace nncc
