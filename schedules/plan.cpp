#include "schedules/plan.h"

namespace nncc {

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
