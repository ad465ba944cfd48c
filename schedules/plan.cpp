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

}  // namespace nncc
