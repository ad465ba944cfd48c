#include "schedules/plan.h"

namespace nncc {

std::string_view name_of(ScheduleSource source) {
  constexpr std::string_view kNames[] = {"default", "measured", "transferred", "estimated"};
  return kNames[static_cast<size_t>(source)];
}

double Plan::estimated_cycles() const {
  double cycles = 0;
  for (const Phase& phase : phases) cycles += phase.estimated_cycles;
  return cycles;
}

std::string describe_schedule(const Plan& plan) {
  std::string text = plan.template_name;
  for (const Choice& choice : plan.choices)
    text += fmt::format(" {}={}", choice.name, choice.value);
  return text;
}

std::string describe_code(const Plan& plan) {
  std::string text = fmt::format("{}\n{}", plan.vector_bytes, describe_schedule(plan));
  if (plan.computes_in_halves) text += " in halves";
  if (!plan.tied_table) return text;
  const auto& [depth, word_depth, order] = *plan.tied_table;
  const auto& [rows, columns, lanes, vectors, streams, stream_rows] = order;
  return fmt::format("{}\ntied {}", text,
                     Ints{depth, word_depth, rows, columns, lanes, vectors, streams, stream_rows});
}

}  // namespace nncc
