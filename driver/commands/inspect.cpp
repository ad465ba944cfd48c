#include "codegen/instructions.h"
#include "codegen/latency.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/report/report.h"
#include "driver/report/structure.h"
#include "driver/table.h"
#include "driver/wording.h"
#include "frontends/model.h"
#include "packaging/manifest.h"
#include "support/text.h"

namespace nncc {
namespace {

/// What the file says, and how far compiling it gets.
struct Inspection {
  ModelSummary summary;
  std::optional<ScheduledProgram> scheduled;
  std::optional<QuantizationSummary> quantization;
  std::optional<UserError> obstacle;
  int64_t parameters = 0;
  double operations = 0;
  int64_t threads = 1;
};

Inspection inspect(const Options& options) {
  Inspection inspection{summarize_model(options.model, options.import)};
  try {
    Compilation compilation = plan_compilation(import_model(options.model, options.import),
                                               options.target, options.compile_settings());
    const Program& program = compilation.scheduled.program;
    inspection.summary.inputs.clear();
    inspection.summary.outputs.clear();
    for (const Port& port : program.inputs)
      inspection.summary.inputs.push_back(declare(port.name, port.type));
    for (const Port& port : program.outputs)
      inspection.summary.outputs.push_back(declare(port.name, port.type));
    for (const Node& node : compilation.optimized.nodes) {
      if (const auto* constant = node.as<op::Constant>())
        inspection.parameters += constant->value.count();
    }
    for (const Kernel& kernel : program.kernels)
      inspection.operations += count_operations(kernel.workload);
    // Those of this machine say nothing of another CPU.
    const bool is_here = options.target_flags.cpu == "native";
    inspection.threads = options.threads > 0 || is_here ? options.log_settings().threads
                                                        : options.target.model.cores;
    inspection.scheduled = std::move(compilation.scheduled);
    inspection.quantization = std::move(compilation.quantization);
  } catch (const UserError& error) {
    inspection.obstacle = UserError(without_own_names(error.what()), error.hint());
  }
  return inspection;
}

std::string arithmetic_of(const Kernel& kernel) {
  return computes_on_integers(kernel.workload) ? "integer" : "float";
}

bool has_halves(const Program& program) {
  return std::ranges::any_of(program.kernels,
                             [](const Kernel& kernel) { return kernel.workload.can_overflow; });
}

bool is_quantized(const Program& program) {
  return std::ranges::any_of(program.kernels, [](const Kernel& kernel) {
    return is_byte(kernel.workload.result.dtype) || kernel.workload.is_integer_product();
  });
}

std::string describe_quantization(const Inspection& inspection, const Program& program) {
  double operations = 0;
  int64_t float_layers = 0;
  for (const Kernel& kernel : program.kernels) {
    if (computes_on_integers(kernel.workload)) continue;
    operations += count_operations(kernel.workload);
    ++float_layers;
  }
  return fmt::format("{} of {} layers stay float, with {:.1f}% of the cost", float_layers,
                     program.kernels.size(),
                     100 * operations / std::max(inspection.operations, 1.0));
}

Json tensors_as_json(const std::vector<DeclaredTensor>& tensors) {
  Json list = Json::array();
  for (const DeclaredTensor& tensor : tensors) {
    Json shape = tensor.shape ? Json::array() : Json();
    for (const DeclaredSize& size : tensor.shape.value_or(std::vector<DeclaredSize>())) {
      const Json unknown = size.name.empty() ? Json() : Json(size.name);
      if (size.value && !size.value->is_constant()) {
        shape.push_back({{"least", size.value->lowest()}, {"most", size.value->highest()}});
      } else {
        shape.push_back(size.value ? Json(size.value->value()) : unknown);
      }
    }
    list.push_back({{"name", tensor.name}, {"dtype", tensor.type_name}, {"shape", shape}});
  }
  return list;
}

void print_json(const Inspection& inspection) {
  const ModelSummary& summary = inspection.summary;
  Json json = {{"format", 1},
               {"model_format", summary.format},
               {"inputs", tensors_as_json(summary.inputs)},
               {"outputs", tensors_as_json(summary.outputs)},
               {"operators", summary.operators},
               {"unsupported", summary.unsupported},
               {"compiles", !inspection.obstacle}};
  if (inspection.obstacle)
    json["error"] = {{"message", inspection.obstacle->what()},
                     {"hint", inspection.obstacle->hint()}};
  if (inspection.quantization)
    json["quantization"] = describe_quantization(*inspection.quantization);
  if (inspection.scheduled) {
    json["parameters"] = inspection.parameters;
    json["flops"] = static_cast<int64_t>(inspection.operations);
    json["weights_bytes"] = inspection.scheduled->weights_bytes;
    json["workspace_bytes"] = workspace_bytes_of(*inspection.scheduled, 1);
    json["threads"] = inspection.threads;
    json["estimated_seconds"] = estimate_seconds(*inspection.scheduled, inspection.threads);
    Json& layers = json["layers"] = Json::array();
    const std::vector<double> seconds =
        estimate_kernel_seconds(*inspection.scheduled, inspection.threads);
    for (const Kernel& kernel : inspection.scheduled->program.kernels) {
      const int64_t index = std::ssize(layers);
      layers.push_back({{"summary", summarize(kernel.workload)},
                        {"flops", static_cast<int64_t>(count_operations(kernel.workload))},
                        {"arithmetic", arithmetic_of(kernel)},
                        {"type", computing_type_of(kernel, inspection.scheduled->plan_of(index))},
                        {"result_type", name_of(kernel.workload.result.dtype)},
                        {"schedule", describe_schedule(inspection.scheduled->plan_of(index))},
                        {"phases", inspection.scheduled->plan_of(index).phases.size()},
                        {"estimated_seconds", seconds[index]},
                        {"nodes", kernel.sources}});
    }
  }
  fmt::print("{}", to_json_text(json));
}

std::string counts_text(const std::map<std::string, int64_t>& counts) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", name, count));
  return fmt::format("{}", fmt::join(parts, ", "));
}

void print_layers(const ScheduledProgram& scheduled) {
  const Program& program = scheduled.program;
  Rows rows = {{"#", "layer", "cost"}};
  if (is_quantized(program)) rows[0].emplace_back("arithmetic");
  if (has_halves(program)) rows[0].insert(rows[0].end(), {"type", "result"});
  rows[0].emplace_back("nodes");
  for (int64_t i = 0; i < std::ssize(program.kernels); ++i) {
    const Kernel& kernel = program.kernels[i];
    std::vector<std::string> row = {std::to_string(i), summarize(kernel.workload),
                                    format_operations(count_operations(kernel.workload))};
    if (is_quantized(program)) row.push_back(arithmetic_of(kernel));
    if (has_halves(program)) {
      row.push_back(computing_type_of(kernel, scheduled.plan_of(i)));
      row.emplace_back(name_of(kernel.workload.result.dtype));
    }
    row.push_back(format_sources(kernel.sources));
    rows.push_back(std::move(row));
  }
  fmt::print("\n");
  print_table(rows, std::string_view("><><<<<").substr(0, rows[0].size()));
}

void print_text(const Inspection& inspection) {
  const ModelSummary& summary = inspection.summary;
  Rows rows = {{"format", summary.format}};
  for (const auto& [kind, tensors] :
       {std::pair("input", &summary.inputs), std::pair("output", &summary.outputs)}) {
    for (const DeclaredTensor& tensor : *tensors) {
      rows.push_back({kind, fmt::format("{} {}{}", in_quotes(tensor.name), tensor.type_name,
                                        shape_text(tensor))});
    }
  }
  for (const State& state :
       inspection.scheduled ? inspection.scheduled->program.states : std::vector<State>())
    rows.push_back(
        {"state", fmt::format("{} {}", in_quotes(state.input.name), to_string(state.input.type))});
  rows.push_back({"operators", counts_text(summary.operators)});
  if (!summary.unsupported.empty())
    rows.push_back({"unsupported", counts_text(summary.unsupported)});
  if (const auto& obstacle = inspection.obstacle) {
    rows.push_back({"cannot compile", obstacle->what()});
    if (!obstacle->hint().empty()) rows.push_back({"try", obstacle->hint()});
  }
  if (const auto& scheduled = inspection.scheduled) {
    rows.push_back(
        {"cost", fmt::format("{}, {} parameters", format_operations(inspection.operations),
                             inspection.parameters)});
    rows.push_back({"memory", fmt::format("{} of weights and {} of workspace for {}",
                                          format_bytes(scheduled->weights_bytes),
                                          format_bytes(workspace_bytes_of(*scheduled, 1)),
                                          scheduled->target.title())});
    rows.push_back(
        {"time",
         fmt::format("about {} with {} at {:.1f} GHz, by nncc's estimate",
                     format_duration(estimate_seconds(*scheduled, inspection.threads)),
                     format_threads(inspection.threads), scheduled->target.model.hertz / 1e9)});
    if (is_quantized(scheduled->program))
      rows.push_back({"quantized", describe_quantization(inspection, scheduled->program)});
  }
  print_table(rows, "<<");
  if (inspection.scheduled) print_layers(*inspection.scheduled);
}

}  // namespace

ExitStatus inspect_command(const Options& options) {
  const Inspection inspection = inspect(options);
  const auto& scheduled = inspection.scheduled;
  if (!options.dot) (options.json ? print_json : print_text)(inspection);
  if (!options.dot && options.report.empty()) return ExitStatus::Done;
  // There are no kernels to draw.
  if (const auto& obstacle = inspection.obstacle) throw UserError(*obstacle);
  if (scheduled && options.dot) fmt::print("{}", to_dot(scheduled->program));
  if (scheduled && !options.report.empty())
    write_report(options.report, {{.title = options.title(),
                                   .scheduled = *scheduled,
                                   .times = estimated_times(*scheduled, inspection.threads),
                                   .quantization = inspection.quantization}});
  return ExitStatus::Done;
}

}  // namespace nncc
