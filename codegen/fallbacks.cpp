#include "codegen/fallbacks.h"

#include <cstdlib>

#include "schedules/templates.h"
#include "support/log.h"
#include "support/maps.h"

namespace nncc {

bool is_strict() {
  const char* const value = std::getenv("NNCC_STRICT");
  return value != nullptr && std::string_view(value) == "1";
}

void Fallbacks::retry(const std::function<void(const Fallbacks&)>& build, bool is_strict) {
  for (Fallbacks fallbacks;;) {
    try {
      return build(fallbacks);
    } catch (const ScheduleError& error) {
      const Workload& workload = error.workload();
      if (is_strict) throw;
      if (workload.pixels || !workload.links.empty()) {
        // The generic template, which is the last resort, takes only what is not joined.
        if (std::exchange(fallbacks.joining_, Joining::Epilogues) == Joining::Epilogues) throw;
      } else {
        if (is_last_resort(error.template_name())) throw;
        fallbacks.failed_templates_[to_string(workload)].push_back(error.template_name());
      }
      const std::string_view cause = error.what();
      logging::warn(
          "warning: the {} schedule of {} failed to compile, so it gets another, which may be "
          "slower\n  This is a bug in nncc. Please report it, with the command and the model: {}",
          error.template_name(), summarize(workload), cause.substr(0, cause.find('\n')));
    }
  }
}

Program Fallbacks::program_of(const Graph& graph) const {
  Program program = make_program(graph, joining_);
  if (failed_templates_.empty()) return program;
  for (Kernel& kernel : program.kernels)
    kernel.workload.failed_templates = find_or_empty(failed_templates_, to_string(kernel.workload));
  return program;
}

}  // namespace nncc
