#include "driver/compilation.h"

#include <spdlog/spdlog.h>

#include "codegen/kernels/compile.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "compiler/support/text.h"
#include "driver/progress.h"
#include "driver/tuning_logs.h"

namespace nncc {
namespace {

bool dumps(const Options& options, std::string_view form) {
  return std::ranges::count(options.dumps, form) > 0;
}

void print_routine(const ScheduledProgram& scheduled, size_t index, const std::string& text) {
  const Routine& routine = scheduled.routines[index];
  fmt::print("# kernel {}: {}\n# schedule: {}\n{}\n", index, summarize(routine.workload),
             describe_schedule(routine.plan), text);
}

std::vector<std::string> generate(const ScheduledProgram& scheduled, const Options& options,
                                  CodeForm form) {
  Progress progress("compiling kernels");
  return compile_routines(scheduled.routines, scheduled.target,
                          {options.cache_folder, options.jobs, std::ref(progress)}, form);
}

void dump_routines(const ScheduledProgram& scheduled, const Options& options) {
  for (size_t i = 0; dumps(options, "te") && i < scheduled.routines.size(); ++i) {
    print_routine(scheduled, i, to_string(scheduled.routines[i].workload));
  }
  constexpr std::pair<std::string_view, CodeForm> kForms[] = {
      {"halide", CodeForm::HalideText}, {"llvm", CodeForm::LlvmText}, {"asm", CodeForm::Assembly}};
  for (const auto& [name, form] : kForms) {
    if (!dumps(options, name)) continue;
    const std::vector<std::string> texts = generate(scheduled, options, form);
    for (size_t i = 0; i < texts.size(); ++i) print_routine(scheduled, i, texts[i]);
  }
}

Compilation plan_with(Graph imported, const Options& options,
                      const std::function<Plan(const Workload&)>& choose_plan) {
  return in_context(printable(options.model.string()), [&] {
    Compilation compilation;
    compilation.optimized =
        optimize(std::move(imported), [](std::string_view pass, const Graph& graph, auto time) {
          spdlog::debug("{}: {} nodes, {:.3f} s", pass, graph.size(), time.count());
        });
    constexpr int64_t kLongestDumpedConstant = 16;
    if (dumps(options, "ir"))
      fmt::print("{}", to_text(compilation.optimized, kLongestDumpedConstant));

    compilation.scheduled = schedule_program(
        make_program(compilation.optimized), options.target, [&](const Workload& workload) {
          Plan plan = choose_plan(workload);
          spdlog::debug("{}: {}", summarize(workload), describe_schedule(plan));
          return plan;
        });
    dump_routines(compilation.scheduled, options);
    return compilation;
  });
}

}  // namespace

ScheduledProgram plan_untuned(Graph imported, const Options& options) {
  return plan_with(std::move(imported), options,
                   [&](const Workload& workload) {
                     return default_plan(workload, options.target.model, options.goal);
                   })
      .scheduled;
}

Compilation plan_compilation(Graph imported, const Options& options) {
  const History history = History::read(logs_to_read(options));
  const Setting setting = setting_for(options, history);
  Compilation compilation = plan_with(std::move(imported), options, [&](const Workload& workload) {
    return select_plan(history, setting, workload, options.target.model, options.goal);
  });
  in_context(printable(options.model.string()),
             [&] { report_log_use(compilation.scheduled, history, setting, options); });
  return compilation;
}

Compilation compile(Graph imported, const Options& options) {
  Compilation compilation = plan_compilation(std::move(imported), options);
  compilation.objects = generate(compilation.scheduled, options, CodeForm::Object);
  return compilation;
}

}  // namespace nncc
