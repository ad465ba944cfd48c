#include "driver/compilation.h"

#include <ranges>

#include "codegen/fallbacks.h"
#include "codegen/kernels/compile.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/pipeline.h"
#include "driver/calibration/eight_bits.h"
#include "driver/calibration/gains.h"
#include "driver/calibration/wide_nodes.h"
#include "driver/dumps.h"
#include "driver/progress.h"
#include "driver/tuning_logs.h"
#include "schedules/machine/multiply_units.h"
#include "schedules/program_plans.h"
#include "schedules/size_classes.h"
#include "support/log.h"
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

void report_narrow_weights(const PassReport& report, WeightType type) {
  const int64_t before = report.before.constant_bytes();
  const int64_t after = report.after.constant_bytes();
  if (before == after) {
    logging::warn(
        "warning: --weight-type changes nothing: it is for large lookup tables, and products with "
        "few rows");
  } else {
    logging::info("note: with {} where it saves time, {} of weights become {}", name_of(type),
                  format_bytes(before), format_bytes(after));
  }
}

/// All CPUs run one graph, so it has to suit the smallest cache, and the slowest conversion.
PassTarget common_target(const CompileSettings& settings) {
  PassTarget common{.cached_bytes = INT64_MAX, .converts_halves = true};
  for (const Target& target : settings.platforms | std::views::join) {
    const CpuModel& cpu = target.model;
    common.cached_bytes = std::min(common.cached_bytes, cpu.cached_bytes);
    common.computes_in_halves |= cpu.computes_in_halves();
    common.converts_halves &= cpu.converts_halves;
    common.prefers_seven_bits |=
        &block_unit(cpu, INT8_MAX, false) != &block_unit(cpu, UINT8_MAX, false);
    const double per_vector = std::max(cpu.conversion_cycles, 1 / cpu.fmas_per_cycle);
    common.conversion_cycles = std::max(
        common.conversion_cycles, per_vector / static_cast<double>(cpu.lanes(DType::Float32)));
    common.memory_cycles = std::max(common.memory_cycles, 1 / cpu.memory_bytes_per_cycle);
  }
  common.computes_in_halves &= common.converts_halves;
  return common;
}

struct Optimized {
  Graph graph;
  std::optional<QuantizationSummary> quantization;
};

Optimized optimize_graph(Graph imported, const CompileSettings& settings) {
  Optimized optimized;
  PassSettings passes{.weight_type = settings.weight_type,
                      .precision = settings.precision,
                      .target = common_target(settings)};
  if (const std::optional<Calibration>& calibration = settings.calibration) {
    passes.find_wide_nodes = [&, narrowing = passes](const Graph& graph) {
      return find_wide_nodes(graph, narrowing, *calibration, settings);
    };
    passes.find_recipe = [&](const Graph& graph) {
      Findings findings = calibrate_eight_bits(graph, passes.target, *calibration, settings);
      optimized.quantization = std::move(findings.summary);
      return std::move(findings.recipe);
    };
  }
  const PassObserver dump_graph = observer_of_passes(settings.dumps);
  const auto observe = [&](const PassReport& report) {
    if (report.pass == kWeightTypePass && settings.weight_type != WeightType::Float32)
      report_narrow_weights(report, settings.weight_type);
    dump_graph(report);
  };
  optimized.graph =
      in_context(settings.title, [&] { return optimize(std::move(imported), passes, observe); });
  return optimized;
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

std::vector<CpuModel> models_of(const std::vector<Target>& cpus) {
  std::vector<CpuModel> models;
  for (const Target& target : cpus) models.push_back(target.model);
  return models;
}

/// The CPUs of the library that has `target`, which all run the same kernels.
std::vector<Target> library_of(const Target& target, const CompileSettings& settings) {
  for (const std::vector<Target>& cpus : settings.platforms) {
    if (std::ranges::count(cpus, target.title(), &Target::title) > 0) return cpus;
  }
  return {target};
}

ScheduledProgram schedule(Program program, const Target& target, const CompileSettings& settings,
                          const std::function<Plan(const Workload&)>& choose_plan,
                          const Ties& ties = {}) {
  const auto choose_and_log = [&](const Workload& workload) {
    Plan plan = choose_plan(workload);
    logging::debug("{}: {}", summarize(workload), describe_schedule(plan));
    return plan;
  };
  return in_context(settings.title, [&] {
    return schedule_program(std::move(program), target, choose_and_log, ties);
  });
}

Program fit(const Program& program, const std::vector<Target>& cpus, Goal goal,
            const CompileSettings& settings) {
  return in_context(settings.title, [&] { return fit_program(program, models_of(cpus), goal); });
}

/// The plans of one library's CPUs: from the logs where those have any, and with shared weights.
class LibraryPlanner {
 public:
  LibraryPlanner(const Program& program, const std::vector<Target>& cpus, const History& history,
                 const CompileSettings& settings)
      : program_(program), cpus_(cpus), history_(history), settings_(settings) {}

  ScheduledProgram schedule_for(const Target& target) {
    // Once one CPU has its plans, the layout of the weights is settled.
    const bool may_shrink = !plans_ && settings_.goal == Goal::Speed;
    if (!plans_) plan_for(settings_.goal);
    ScheduledProgram scheduled = schedule_with(plans_.value(), target);
    if (may_shrink && !fits(scheduled, settings_.weights)) {
      const int64_t fastest_bytes = scheduled.weights_bytes;
      plan_for(Goal::Size);
      scheduled = schedule_with(plans_.value(), target);
      if (fits(scheduled, settings_.weights)) {
        logging::info(
            "note: the fastest schedules' {} of weights do not fit, so this is built as with "
            "--optimize=size",
            format_bytes(fastest_bytes));
      }
    }
    in_context(settings_.title, [&] {
      dump(scheduled, settings_);
      check_size(scheduled, settings_.weights);
      report_log_use(scheduled, history_, setting_for(target, settings_.logs, history_), settings_);
    });
    return scheduled;
  }

 private:
  void plan_for(Goal goal) {
    fitted_ = fit(program_, cpus_, goal, settings_);
    const std::vector<CpuModel> models = models_of(cpus_);
    std::vector<Setting> logged_as;
    for (const Target& target : cpus_)
      logged_as.push_back(setting_for(target, settings_.logs, history_));
    plans_ = in_context(settings_.title, [&] {
      return ProgramPlans(fitted_, models, goal, [&](const Workload& workload, size_t cpu) {
        Plan plan = select_plan(history_, logged_as[cpu], workload, models[cpu]);
        if (goal == Goal::Size) return plan;
        return with_packing_for_all_sizes(std::move(plan), workload, models[cpu]);
      });
    });
  }

  ScheduledProgram schedule_with(const ProgramPlans& plans, const Target& target) const {
    const size_t cpu = std::ranges::find(cpus_, target.cpu, &Target::cpu) - cpus_.begin();
    const auto plan_of = [&](const Workload& workload) -> const Plan& {
      return plans.of(workload, cpu);
    };
    const auto for_all_sizes = [&](const Workload& workload) {
      return settings_.goal == Goal::Size
                 ? plan_of(workload)
                 : with_size_classes(plan_of(workload), workload, target.model);
    };
    return schedule(fitted_, target, settings_, for_all_sizes, find_tied_tables(fitted_, plan_of));
  }

  const Program& program_;
  const std::vector<Target>& cpus_;
  const History& history_;
  const CompileSettings& settings_;
  Program fitted_;
  std::optional<ProgramPlans> plans_;
};

/// Says what float16 would gain on the first CPU of `library` that computes in it.
void suggest_halves(const Graph& optimized, const Library& library,
                    const CompileSettings& settings) {
  constexpr double kLeastGain = 1.1;
  const auto variant = std::ranges::find_if(library.variants, [](const CompiledProgram& each) {
    return each.scheduled.target.model.computes_in_halves();
  });
  if (settings.precision != DType::Float32 || variant == library.variants.end() ||
      !logging::shows(logging::Level::Info))
    return;
  const Target& target = variant->scheduled.target;
  const auto seconds_of = [&](const Graph& graph) {
    return estimate_graph_seconds(graph, target, settings.goal);
  };
  try {
    const double gain = seconds_of(optimized) /
                        seconds_of(narrow_floats(optimized, {.precision = DType::Float16,
                                                             .target = common_target(settings)}));
    if (gain >= kLeastGain)
      logging::info(
          "note: on {}, --precision=float16 would be {:.1f} times as fast, by nncc's estimate",
          target.title(), gain);
  } catch (const InternalError&) {
    // A note is not worth the build.
    if (is_strict()) throw;
  }
}

Compilation compile_for_one_target(Graph imported, const Target& target,
                                   const CompileSettings& settings, bool generates_code) {
  const History history = History::read(settings.logs.files);
  Optimized optimized = optimize_graph(std::move(imported), settings);
  Compilation compilation = from_program(optimized.graph, settings, [&](const Program& program) {
    Compilation made;
    made.scheduled =
        LibraryPlanner(program, settings.platforms[0], history, settings).schedule_for(target);
    if (generates_code) made.objects = generate(made.scheduled, settings, CodeForm::Object);
    return made;
  });
  if (optimized.quantization) log_summary(*optimized.quantization);
  compilation.optimized = std::move(optimized.graph);
  compilation.quantization = std::move(optimized.quantization);
  compilation.cache = settings.cache;
  return compilation;
}

}  // namespace

ScheduledProgram plan_untuned(Graph imported, const Target& target,
                              const CompileSettings& settings) {
  return from_program(
      optimize_graph(std::move(imported), settings).graph, settings, [&](const Program& program) {
        ScheduledProgram scheduled = schedule(
            fit(program, library_of(target, settings), settings.goal, settings), target, settings,
            [&](const Workload& workload) { return default_plan(workload, target.model); });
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
  const Optimized optimized = optimize_graph(std::move(imported), settings);
  return from_program(optimized.graph, settings, [&](const Program& program) {
    std::vector<Library> libraries;
    for (const std::vector<Target>& cpus : settings.platforms) {
      Library& library = libraries.emplace_back(Library{name, {}, settings.weights});
      LibraryPlanner planner(program, cpus, history, settings);
      for (const Target& target : cpus) {
        CompiledProgram& variant = library.variants.emplace_back();
        variant.scheduled = planner.schedule_for(target);
        variant.objects = generate(variant.scheduled, settings, CodeForm::Object);
      }
    }
    suggest_halves(optimized.graph, libraries[0], settings);
    if (optimized.quantization) log_summary(*optimized.quantization);
    return libraries;
  });
}

}  // namespace nncc
