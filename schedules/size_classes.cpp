#include "schedules/size_classes.h"

#include <algorithm>

#include "schedules/shared_packing.h"
#include "schedules/templates.h"

namespace nncc {
namespace {

/// Each class ends at the typical sizes over one of these. The first is for a single row or
/// picture.
constexpr int64_t kDivisors[] = {INT64_MAX, 24, 4};
/// A shorter kernel is not worth more code.
constexpr double kLeastCycles = 5e5;
/// A single row gains most from a body of its own, and that is the least code.
constexpr double kLeastCyclesForOneRow = 5e4;
/// From here on, more rows hardly change a plan.
constexpr int64_t kLargeSize = 64;

Symbols symbols_of_result(const Workload& workload) {
  Symbols symbols;
  collect_symbols(workload.result.sizes, symbols);
  return symbols;
}

/// Those whose typical size is small, and far below their largest, with a large one in its place.
Symbols raised_ranges(const Workload& workload) {
  Symbols ranges;
  for (const auto& [name, symbol] : symbols_of_result(workload)) {
    const int64_t large = std::min(symbol.highest, kLargeSize);
    if (symbol.typical && 4 * std::max<int64_t>(*symbol.typical, 1) <= large)
      ranges[name] = {name, symbol.lowest, symbol.highest, large};
  }
  return ranges;
}

/// Of the sizes that the result has. Empty if none can be that small.
Symbols ranges_below(const Workload& workload, int64_t divisor) {
  Symbols ranges;
  for (const auto& [name, symbol] : symbols_of_result(workload)) {
    const int64_t typical = Formula::of(symbol).typical();
    const int64_t highest = std::max({typical / divisor, symbol.lowest, int64_t{1}});
    // Blocks that suit the largest size of a class also hold the others.
    if (2 * highest <= typical) ranges[name] = {name, symbol.lowest, highest, highest};
  }
  return ranges;
}

bool has_empty_tensor(const Workload& workload) {
  const auto is_empty = [](const Operand& each) { return each.layout.count().highest() == 0; };
  return workload.result.count().highest() == 0 ||
         std::ranges::any_of(workload.operands, is_empty) ||
         std::ranges::any_of(workload.links, has_empty_tensor);
}

/// A body is called with all the kernel's sizes, also those that it knows.
void set_symbols(Plan& body, const std::vector<std::string>& symbols) {
  body.symbols = symbols;
  for (Plan& link : body.links) set_symbols(link, symbols);
}

/// 1 or 0.
Formula is_within(const Symbols& ranges, const Symbols& whole) {
  Formula all = 1;
  for (const auto& [name, range] : ranges)
    all = min(all, less(Formula::of(whole.at(name)), range.highest + 1));
  return all;
}

void add_body(Plan& all, Plan body, const Formula& when) {
  for (int64_t i = 0; i < std::ssize(body.phases); ++i) {
    const Phase& own = body.phases[i];
    all.phases.push_back({.tasks = own.tasks,
                          .estimated_cycles = own.estimated_cycles,
                          .stages = {{std::ssize(all.links), i, own.tasks}},
                          .when = when});
  }
  all.temporary_bytes = std::max(all.temporary_bytes, body.temporary_bytes);
  all.scratch_bytes = std::max(all.scratch_bytes, body.scratch_bytes);
  all.writes_once &= body.writes_once;
  set_symbols(body, all.symbols);
  all.links.push_back(std::move(body));
}

}  // namespace

Plan with_size_classes(Plan plan, const Workload& workload, const CpuModel& cpu) {
  // The other kernels hardly have a choice that depends on their sizes.
  if (plan.packings.empty() && !workload.is_attention()) return plan;
  const Symbols raised = raised_ranges(workload);
  const Workload large = raised.empty() ? workload : narrowed(workload, raised);
  const Plan last = raised.empty() ? plan : follow_packing(plan, large, cpu).value_or(plan);
  Plan all = plan;
  all.phases.clear();
  all.links.clear();
  Formula is_taken = 0;
  Formula reached = 0;
  const auto add_class = [&](const Symbols& ranges, Plan body) {
    reached = is_within(ranges, symbols_of(workload));
    add_body(all, std::move(body), min(reached, 1 - is_taken));
    all.size_classes.push_back(ranges);
    is_taken = max(reached, is_taken);
  };
  if (!raised.empty() && plan.source != ScheduleSource::Default) {
    // What was tuned serves up to the sizes that it was tuned for.
    Symbols tuned = symbols_of_result(workload);
    std::erase_if(tuned, [&](const auto& entry) { return !raised.contains(entry.first); });
    for (auto& [name, symbol] : tuned) symbol.highest = symbol.typical.value();
    add_class(tuned, plan);
  }
  for (const int64_t divisor : kDivisors) {
    const Symbols ranges = ranges_below(large, divisor);
    const bool is_single = ranges.size() == 1 && ranges.begin()->second.highest == 1;
    if (ranges.empty() || is_within(ranges, symbols_of(workload)) == reached ||
        (divisor == INT64_MAX && !is_single) ||
        last.estimated_cycles() < (is_single ? kLeastCyclesForOneRow : kLeastCycles))
      continue;
    const Workload small = narrowed(workload, ranges);
    if (has_empty_tensor(small)) continue;
    if (std::optional<Plan> body = follow_packing(plan, small, cpu))
      add_class(ranges, *std::move(body));
  }
  if (all.size_classes.empty()) return plan;
  add_body(all, last, 1 - is_taken);
  return all;
}

Plan with_packing_for_all_sizes(Plan plan, const Workload& workload, const CpuModel& cpu) {
  const Symbols raised = raised_ranges(workload);
  if (raised.empty() || plan.packings.empty() || plan.source != ScheduleSource::Default)
    return plan;
  const Plan leader = default_plan(narrowed(workload, raised), cpu);
  if (leader.estimated_cycles() < kLeastCyclesForOneRow) return plan;
  return follow_packing(leader, workload, cpu).value_or(std::move(plan));
}

}  // namespace nncc
