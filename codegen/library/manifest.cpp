#include "codegen/library/manifest.h"

namespace nncc {

Json describe_ports(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    list.push_back(
        {{"name", port.name}, {"dtype", name_of(port.type.dtype)}, {"shape", port.type.sizes()}});
  }
  return list;
}

Json make_manifest(const ScheduledProgram& scheduled, const std::string& name) {
  const Target& target = scheduled.target;
  Json kernels = Json::array();
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) {
    const Kernel& kernel = scheduled.program.kernels[i];
    kernels.push_back({{"summary", summarize(kernel.workload)},
                       {"nodes", kernel.sources},
                       {"schedule", describe_schedule(scheduled.plan_of(i))},
                       {"schedule_source", name_of(scheduled.plan_of(i).source)}});
  }
  return {
      {"format", 1},
      {"name", name},
      {"target", {{"triple", target.triple}, {"cpu", target.cpu}, {"features", target.features}}},
      {"inputs", describe_ports(scheduled.program.inputs)},
      {"outputs", describe_ports(scheduled.program.outputs)},
      {"workspace_bytes", scheduled.workspace_bytes(1)},
      {"workspace_bytes_per_thread", scheduled.workspace_bytes(1) - scheduled.workspace_bytes(0)},
      {"arena_bytes", scheduled.arena.bytes},
      {"peak_tensor_bytes", scheduled.arena.peak_tensor_bytes},
      {"weights_bytes", scheduled.weights_bytes},
      {"kernels", kernels}};
}

std::string to_json_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace nncc
