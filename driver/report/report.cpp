#include "driver/report/report.h"

#include "codegen/latency.h"
#include "driver/json.h"
#include "driver/outputs.h"
#include "driver/report/structure.h"
#include "driver/resources.h"
#include "support/text.h"

namespace nncc {
namespace {

/// What a kernel must read and write at least, with its weights as they are packed.
int64_t traffic_bytes(const Workload& workload, const Plan& plan) {
  const auto bytes = [](const Layout& layout) {
    return std::min(layout.span_bytes().typical(),
                    layout.count().typical() * byte_size(layout.dtype));
  };
  int64_t total = bytes(workload.result);
  for (int64_t i = 0; i < std::ssize(workload.operands); ++i)
    total += plan.packings.contains(i) ? packed_bytes(plan.packings.at(i))
                                       : bytes(workload.operands[i].layout);
  return total;
}

Json describe_kernel(const ReportedModel& model, int64_t index) {
  const Kernel& kernel = model.scheduled.program.kernels[index];
  const Plan& plan = model.scheduled.plan_of(index);
  Json row = {{"kernel", index},
              {"summary", summarize(kernel.workload)},
              {"nodes", Json::array()},
              {"type", computing_type_of(kernel, plan)},
              {"template", plan.template_name},
              {"schedule", describe_schedule(plan)},
              {"source", name_of(plan.source)},
              {"operations", count_operations(kernel.workload)},
              {"bytes", traffic_bytes(kernel.workload, plan)},
              {"seconds", model.times.seconds[index]}};
  for (const std::string& source : kernel.sources) row["nodes"].push_back(printable(source));
  if (!model.untuned_seconds.empty()) row["untuned"] = model.untuned_seconds[index];
  return row;
}

Json describe_rows(const ReportedModel& model) {
  const Program& program = model.scheduled.program;
  Json rows = Json::array();
  for (const auto& [kind, index, producers] : data_flow(program)) {
    if (kind == Vertex::Kind::Kernel) {
      rows.push_back(describe_kernel(model, index));
    } else {
      const bool is_input = kind == Vertex::Kind::Input;
      const Port& port = (is_input ? program.inputs : program.outputs)[index];
      rows.push_back({{"summary", (is_input ? "input " : "output ") + to_string(port.type)},
                      {"nodes", Json::array({printable(port.name)})}});
    }
    rows.back()["producers"] = producers;
  }
  return rows;
}

/// Each with the first and the last kernel that uses it.
Json describe_blocks(const ScheduledProgram& scheduled) {
  const Program& program = scheduled.program;
  std::map<int64_t, Json> tensors;
  Json blocks = Json::array();
  for (int64_t i = 0; i < std::ssize(program.kernels); ++i) {
    std::vector<View> views = program.kernels[i].operands;
    views.push_back(program.kernels[i].result);
    for (const View& view : views) {
      const Buffer& buffer = program.buffers[view.buffer];
      if (buffer.home != Buffer::Home::Arena) continue;
      const Json block = {{"offset", scheduled.arena.buffer_offsets[view.buffer]},
                          {"bytes", buffer.bytes},
                          {"first", i}};
      tensors.try_emplace(view.buffer, block).first->second["last"] = i;
    }
    if (const int64_t bytes = scheduled.plan_of(i).temporary_bytes; bytes > 0) {
      blocks.push_back({{"offset", scheduled.arena.temporary_offsets[i]},
                        {"bytes", bytes},
                        {"first", i},
                        {"last", i},
                        {"temporary", true}});
    }
  }
  for (const auto& [buffer, block] : tensors) blocks.push_back(block);
  return blocks;
}

Json describe_model(const ReportedModel& model) {
  const ScheduledProgram& scheduled = model.scheduled;
  const CpuModel& cpu = scheduled.target.model;
  const double cycles = model.times.hertz * static_cast<double>(model.times.threads);
  Json curve = Json::array();
  for (const auto& [elapsed, seconds] : model.curve) curve.push_back({elapsed, seconds});
  return {
      {"title", model.title},
      {"cpu", scheduled.target.cpu},
      {"threads", model.times.threads},
      {"hertz", model.times.hertz},
      {"estimated", model.times.are_estimates},
      {"peak", 2 * cpu.fmas_per_cycle * static_cast<double>(cpu.lanes(DType::Float32)) * cycles},
      {"bandwidths",
       {{"L2", cpu.l2_bytes_per_cycle * cycles}, {"memory", cpu.memory_bytes_per_cycle * cycles}}},
      {"weights_bytes", scheduled.weights_bytes},
      {"arena_bytes", scheduled.arena.bytes},
      {"rows", describe_rows(model)},
      {"blocks", describe_blocks(scheduled)},
      {"curve", curve},
      {"quantization", model.quantization ? describe_quantization(*model.quantization) : Json()}};
}

/// No name can end the script element that this stands in, or start a comment there.
std::string script_text(const Json& data) {
  std::string text;
  for (const char c : on_one_line(data)) text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

}  // namespace

KernelTimes estimated_times(const ScheduledProgram& scheduled, int64_t threads) {
  return {estimate_kernel_seconds(scheduled, threads), threads, scheduled.target.model.hertz, true};
}

void write_report(const Path& path, const std::vector<ReportedModel>& models) {
  Json data = Json::array();
  for (const ReportedModel& model : models) data.push_back(describe_model(model));
  write_output(
      report_file(path),
      fmt::format(fmt::runtime(resource("page.html")), fmt::arg("style", resource("page.css")),
                  fmt::arg("script", resource("page.js")), fmt::arg("data", script_text(data))));
}

}  // namespace nncc
