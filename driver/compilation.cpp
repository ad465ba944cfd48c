#include "driver/compilation.h"

#include <spdlog/spdlog.h>

#include "codegen/fallbacks.h"
#include "codegen/kernels/compile.h"
#include "compiler/ir/text.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/pipeline.h"
#include "driver/progress.h"
#include "driver/tuning_logs.h"
#include "schedules/shared_packing.h"
#include "support/text.h"
#include "support/workers.h"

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
  try {
    return compile_routines(scheduled.routines, scheduled.target,
                            {options.cache, options.jobs, std::ref(progress)}, form);
  } catch (const JobError& error) {
    if (error.was_killed()) throw;
    const Routine& routine = scheduled.routines[error.job()];
    throw ScheduleError(error.what(), routine.workload, routine.plan.template_name);
  }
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

Graph with_narrow_weights(const Graph& graph, DType dtype) {
  Graph narrowed = narrow_weights(graph, dtype);
  if (narrowed.constant_bytes() == graph.constant_bytes()) {
    spdlog::warn(
        "warning: --weight-type changes nothing: it is for large lookup tables, and products with "
        "few rows");
  } else {
    spdlog::info("note: with {} where it saves time, {} of weights become {}", name_of(dtype),
                 format_bytes(graph.constant_bytes()), format_bytes(narrowed.constant_bytes()));
  }
  return narrowed;
}

Graph optimize_graph(Graph imported, const Options& options) {
  Graph optimized = in_context(options.title(), [&] {
    return optimize(std::move(imported), [](std::string_view pass, const Graph& graph, auto time) {
      spdlog::debug("{}: {} nodes, {:.3f} s", pass, graph.size(), time.count());
    });
  });
  if (options.weight_type != DType::Float32)
    optimized = with_narrow_weights(optimized, options.weight_type);
  constexpr int64_t kLongestDumpedConstant = 16;
  if (dumps(options, "ir")) fmt::print("{}", to_text(optimized, kLongestDumpedConstant));
  return optimized;
}

/// Has `build` make something of the graph's program, and again if a schedule fails in that.
template <typename Build>
auto from_program(const Graph& optimized, const Options& options, const Build& build) {
  decltype(build(Program())) result;
  const auto attempt = [&](const Fallbacks& fallbacks) {
    result = build(in_context(options.title(), [&] { return fallbacks.program_of(optimized); }));
  };
  Fallbacks::retry(attempt, is_strict());
  return result;
}

ScheduledProgram schedule(Program program, const Target& target, const Options& options,
                          const std::function<Plan(const Workload&)>& choose_plan) {
  return in_context(options.title(), [&] {
    return schedule_program(std::move(program), target, [&](const Workload& workload) {
      Plan plan = choose_plan(workload);
      spdlog::debug("{}: {}", summarize(workload), describe_schedule(plan));
      return plan;
    });
  });
}

/// The plans of one library's CPUs: from the logs where those have any, and with shared weights.
class LibraryPlanner {
 public:
  LibraryPlanner(const std::vector<Target>& cpus, const History& history, const Options& options)
      : cpus_(cpus), history_(history), options_(options) {
    for (const Target& target : cpus) {
      models_.push_back(target.model);
      settings_.push_back(setting_for(target, options, history));
    }
  }

  ScheduledProgram schedule_for(const Program& program, const Target& target) {
    const int64_t index = std::ranges::find(cpus_, target.cpu, &Target::cpu) - cpus_.begin();
    const auto choose_plan = [&](const Workload& workload) { return plans_of(workload).at(index); };
    // Once one CPU has its plans, the layout of the weights is settled.
    const bool may_shrink = plans_.empty() && goal_ == Goal::Speed;
    ScheduledProgram scheduled = schedule(program, target, options_, choose_plan);
    if (may_shrink && !fits(scheduled, options_.weights)) {
      const int64_t fastest_bytes = scheduled.weights_bytes;
      goal_ = Goal::Size;
      plans_.clear();
      scheduled = schedule(program, target, options_, choose_plan);
      if (fits(scheduled, options_.weights)) {
        spdlog::info(
            "note: the fastest schedules' {} of weights do not fit, so this is built as with "
            "--optimize=size",
            format_bytes(fastest_bytes));
      }
    }
    in_context(options_.title(), [&] {
      dump_routines(scheduled, options_);
      check_size(scheduled, options_.weights);
      report_log_use(scheduled, history_, settings_[index], options_);
    });
    return scheduled;
  }

 private:
  const std::vector<Plan>& plans_of(const Workload& workload) {
    std::vector<Plan>& plans = plans_[to_string(workload)];
    if (!plans.empty()) return plans;
    for (size_t i = 0; i < cpus_.size(); ++i)
      plans.push_back(select_plan(history_, settings_[i], workload, models_[i], goal_));
    return plans = share_packing(workload, models_, std::move(plans), goal_);
  }

  const std::vector<Target>& cpus_;
  const History& history_;
  const Options& options_;
  Goal goal_ = options_.goal;
  std::vector<CpuModel> models_;
  std::vector<Setting> settings_;
  std::map<std::string, std::vector<Plan>> plans_;
};

Compilation compile_for_one_target(Graph imported, const Options& options, bool generates_code) {
  const History history = History::read(logs_to_read(options));
  Graph optimized = optimize_graph(std::move(imported), options);
  Compilation compilation = from_program(optimized, options, [&](const Program& program) {
    Compilation made;
    made.scheduled = LibraryPlanner(options.platforms[0], history, options)
                         .schedule_for(program, options.target);
    if (generates_code) made.objects = generate(made.scheduled, options, CodeForm::Object);
    return made;
  });
  compilation.optimized = std::move(optimized);
  compilation.cache = options.cache;
  return compilation;
}

}  // namespace

ScheduledProgram plan_untuned(Graph imported, const Options& options) {
  return from_program(optimize_graph(std::move(imported), options), options, [&](Program program) {
    ScheduledProgram scheduled =
        schedule(std::move(program), options.target, options, [&](const Workload& workload) {
          return default_plan(workload, options.target.model, options.goal);
        });
    in_context(options.title(), [&] { dump_routines(scheduled, options); });
    return scheduled;
  });
}

Compilation plan_compilation(Graph imported, const Options& options) {
  return compile_for_one_target(std::move(imported), options, /*generates_code=*/false);
}

Compilation compile(Graph imported, const Options& options) {
  return compile_for_one_target(std::move(imported), options, /*generates_code=*/true);
}

std::vector<Library> compile_libraries(Graph imported, const Options& options) {
  const History history = History::read(logs_to_read(options));
  const Graph optimized = optimize_graph(std::move(imported), options);
  return from_program(optimized, options, [&](const Program& program) {
    std::vector<Library> libraries;
    for (const std::vector<Target>& cpus : options.platforms) {
      Library& library = libraries.emplace_back(Library{options.name, {}, options.weights});
      LibraryPlanner planner(cpus, history, options);
      for (const Target& target : cpus) {
        CompiledProgram& variant = library.variants.emplace_back();
        variant.scheduled = planner.schedule_for(program, target);
        variant.objects = generate(variant.scheduled, options, CodeForm::Object);
      }
    }
    return libraries;
  });
}

}  // namespace nncc
