#include "packaging/manifest.h"

namespace nncc {

namespace {

Json describe_ports(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    list.push_back({{"name", port.name},
                    {"dtype", name_of(port.type.dtype)},
                    {"shape", highest_sizes(port.type.shape)}});
    if (!port.type.is_fixed()) {
      list.back()["least_shape"] = lowest_sizes(port.type.shape);
      list.back()["depends_on_data"] = std::ranges::any_of(port.type.shape, &Dim::depends_on_data);
    }
    if (const std::optional<Quantization>& quantization = port.quantization) {
      Json& described = list.back()["quantization"];
      described = {{"scales", quantization->scales}, {"zero_points", quantization->zero_points}};
      if (quantization->axis) described["axis"] = *quantization->axis;
    }
    if (!port.labels.empty()) list.back()["labels"] = port.labels;
    if (port.pixel_format) list.back()["pixel_format"] = name_of(*port.pixel_format);
    if (port.conversion && !port.conversion->size.empty())
      list.back()["picture_size"] = port.conversion->size;
  }
  return list;
}

Json describe_target(const ScheduledProgram& scheduled) {
  const Target target = scheduled.required_target();
  return {{"triple", target.triple}, {"cpu", target.cpu}, {"features", target.features}};
}

Json describe_kernels(const ScheduledProgram& scheduled) {
  Json kernels = Json::array();
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) {
    const Kernel& kernel = scheduled.program.kernels[i];
    kernels.push_back({{"summary", summarize(kernel.workload)},
                       {"nodes", kernel.sources},
                       {"schedule", describe_schedule(scheduled.plan_of(i))},
                       {"schedule_source", name_of(scheduled.plan_of(i).source)}});
  }
  return kernels;
}

}  // namespace

Json make_manifest(std::span<const Library> libraries) {
  const Library& library = libraries[0];
  const ScheduledProgram& first = library.first();
  std::vector<Port> states;
  for (const State& state : first.program.states)
    states.push_back({state.input.name, state.input.type});
  Json manifest = {
      {"format", 1},
      {"name", library.name},
      {"target", describe_target(first)},
      {"inputs", describe_ports(first.program.inputs)},
      {"outputs", describe_ports(first.program.outputs)},
      {"states", describe_ports(states)},
      {"workspace_bytes", library.workspace_bytes(1)},
      {"workspace_bytes_per_thread", library.workspace_bytes(1) - library.workspace_bytes(0)},
      {"arena_bytes", library.arena_bytes()},
      {"peak_tensor_bytes", first.arena.peak_tensor_bytes},
      {"weights_bytes", first.weights_bytes},
      {"weights", library.has_external_weights() ? "external" : "embedded"},
      {"kernels", describe_kernels(first)},
      {"other_targets", Json::array()}};
  for (const Library& each : libraries) {
    for (const CompiledProgram& variant : each.variants) {
      const ScheduledProgram& scheduled = variant.scheduled;
      if (&scheduled == &first) continue;
      manifest["other_targets"].push_back(
          {{"target", describe_target(scheduled)}, {"kernels", describe_kernels(scheduled)}});
    }
  }
  return manifest;
}

std::string to_json_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace nncc
