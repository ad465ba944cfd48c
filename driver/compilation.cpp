#include "driver/compilation.h"

#include <spdlog/spdlog.h>

#include <ranges>

#include "codegen/fallbacks.h"
#include "codegen/kernels/compile.h"
#include "compiler/passes/pipeline.h"
#include "driver/dumps.h"
#include "driver/progress.h"
#include "driver/tuning_logs.h"
#include "schedules/shared_packing.h"
#include "support/text.h"
#include "support/workers.h"

namespace nncc {
namespace {

std::vector<std::string> generate(const ScheduledProgram& scheduled,
                                  const CompileSettings& settings, CodeForm form) {
  Progress progress("compiling kernels");
  try {
    return compile_routines(scheduled.routines, scheduled.target,
                            {settings.cache, settings.jobs, std::ref(progress)}, form);
  } catch (const JobError& error) {
    if (error.was_killed()) throw;
    const Routine& routine = scheduled.routines[error.job()];
    throw ScheduleError(error.what(), routine.workload, routine.plan.template_name);
  }
}

void dump(const ScheduledProgram& scheduled, const CompileSettings& settings) {
  dump_routines(scheduled, settings.dumps,
                [&](CodeForm form) { return generate(scheduled, settings, form); });
}

void report_narrow_weights(const PassReport& report, DType dtype) {
  const int64_t before = report.before.constant_bytes();
  const int64_t after = report.after.constant_bytes();
  if (before == after) {
    spdlog::warn(
        "warning: --weight-type changes nothing: it is for large lookup tables, and products with "
        "few rows");
  } else {
    spdlog::info("note: with {} where it saves time, {} of weights become {}", name_of(dtype),
                 format_bytes(before), format_bytes(after));
  }
}

/// All CPUs run one graph, so it has to suit the smallest.
PassTarget common_target(const CompileSettings& settings) {
  PassTarget common{INT64_MAX};
  for (const Target& target : settings.platforms | std::views::join)
    common.cached_bytes = std::min(common.cached_bytes, target.model.cached_bytes);
  return common;
}

Graph optimize_graph(Graph imported, const CompileSettings& settings) {
  const PassObserver dump_graph = observer_of_passes(settings.dumps);
  const auto observe = [&](const PassReport& report) {
    if (report.pass == "narrow_weights" && settings.weight_type != DType::Float32)
      report_narrow_weights(report, settings.weight_type);
    dump_graph(report);
  };
  return in_context(settings.title, [&] {
    return optimize(std::move(imported),
                    {.weight_type = settings.weight_type, .target = common_target(settings)},
                    observe);
  });
}

/// Has `build` make something of the graph's program, and again if a schedule fails in that.
template <typename Build>
auto from_program(const Graph& optimized, const CompileSettings& settings, const Build& build) {
  decltype(build(Program())) result;
  const auto attempt = [&](const Fallbacks& fallbacks) {
    result = build(in_context(settings.title, [&] { return fallbacks.program_of(optimized); }));
  };
  Fallbacks::retry(attempt, is_strict());
  return result;
}

ScheduledProgram schedule(Program program, const Target& target, const CompileSettings& settings,
                          const std::function<Plan(const Workload&)>& choose_plan) {
  return in_context(settings.title, [&] {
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
  LibraryPlanner(const std::vector<Target>& cpus, const History& history,
                 const CompileSettings& settings)
      : cpus_(cpus), history_(history), settings_(settings) {
    for (const Target& target : cpus) {
      models_.push_back(target.model);
      log_settings_.push_back(setting_for(target, settings.logs, history));
    }
  }

  ScheduledProgram schedule_for(const Program& program, const Target& target) {
    const int64_t index = std::ranges::find(cpus_, target.cpu, &Target::cpu) - cpus_.begin();
    const auto choose_plan = [&](const Workload& workload) { return plans_of(workload).at(index); };
    // Once one CPU has its plans, the layout of the weights is settled.
    const bool may_shrink = plans_.empty() && goal_ == Goal::Speed;
    ScheduledProgram scheduled = schedule(program, target, settings_, choose_plan);
    if (may_shrink && !fits(scheduled, settings_.weights)) {
      const int64_t fastest_bytes = scheduled.weights_bytes;
      goal_ = Goal::Size;
      plans_.clear();
      scheduled = schedule(program, target, settings_, choose_plan);
      if (fits(scheduled, settings_.weights)) {
        spdlog::info(
            "note: the fastest schedules' {} of weights do not fit, so this is built as with "
            "--optimize=size",
            format_bytes(fastest_bytes));
      }
    }
    in_context(settings_.title, [&] {
      dump(scheduled, settings_);
      check_size(scheduled, settings_.weights);
      report_log_use(scheduled, history_, log_settings_[index], settings_);
    });
    return scheduled;
  }

 private:
  const std::vector<Plan>& plans_of(const Workload& workload) {
    std::vector<Plan>& plans = plans_[to_string(workload)];
    if (!plans.empty()) return plans;
    for (size_t i = 0; i < cpus_.size(); ++i)
      plans.push_back(select_plan(history_, log_settings_[i], workload, models_[i], goal_));
    return plans = share_packing(workload, models_, std::move(plans), goal_);
  }

  const std::vector<Target>& cpus_;
  const History& history_;
  const CompileSettings& settings_;
  Goal goal_ = settings_.goal;
  std::vector<CpuModel> models_;
  std::vector<Setting> log_settings_;
  std::map<std::string, std::vector<Plan>> plans_;
};

Compilation compile_for_one_target(Graph imported, const Target& target,
                                   const CompileSettings& settings, bool generates_code) {
  const History history = History::read(settings.logs.files);
  Graph optimized = optimize_graph(std::move(imported), settings);
  Compilation compilation = from_program(optimized, settings, [&](const Program& program) {
    Compilation made;
    made.scheduled =
        LibraryPlanner(settings.platforms[0], history, settings).schedule_for(program, target);
    if (generates_code) made.objects = generate(made.scheduled, settings, CodeForm::Object);
    return made;
  });
  compilation.optimized = std::move(optimized);
  compilation.cache = settings.cache;
  return compilation;
}

}  // namespace

ScheduledProgram plan_untuned(Graph imported, const Target& target,
                              const CompileSettings& settings) {
  return from_program(
      optimize_graph(std::move(imported), settings), settings, [&](Program program) {
        ScheduledProgram scheduled =
            schedule(std::move(program), target, settings, [&](const Workload& workload) {
              return default_plan(workload, target.model, settings.goal);
            });
        in_context(settings.title, [&] { dump(scheduled, settings); });
        return scheduled;
      });
}

Compilation plan_compilation(Graph imported, const Target& target,
                             const CompileSettings& settings) {
  return compile_for_one_target(std::move(imported), target, settings, /*generates_code=*/false);
}

Compilation compile(Graph imported, const Target& target, const CompileSettings& settings) {
  return compile_for_one_target(std::move(imported), target, settings, /*generates_code=*/true);
}

std::vector<Library> compile_libraries(Graph imported, const std::string& name,
                                       const CompileSettings& settings) {
  const History history = History::read(settings.logs.files);
  const Graph optimized = optimize_graph(std::move(imported), settings);
  return from_program(optimized, settings, [&](const Program& program) {
    std::vector<Library> libraries;
    for (const std::vector<Target>& cpus : settings.platforms) {
      Library& library = libraries.emplace_back(Library{name, {}, settings.weights});
      LibraryPlanner planner(cpus, history, settings);
      for (const Target& target : cpus) {
        CompiledProgram& variant = library.variants.emplace_back();
        variant.scheduled = planner.schedule_for(program, target);
        variant.objects = generate(variant.scheduled, settings, CodeForm::Object);
      }
    }
    return libraries;
  });
}

}  // namespace nncc
