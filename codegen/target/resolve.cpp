#include "codegen/target/resolve.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "codegen/target/boards.h"
#include "codegen/target/cpu_features.h"
#include "codegen/target/cpu_models.h"
#include "schedules/machine/multiply_units.h"
#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

bool knows_cpu(Architecture architecture, const std::string& cpu) {
  return std::ranges::count(cpu_names(architecture), cpu) > 0;
}

/// What -mcpu means by `name`, which may be that of a board.
std::string cpu_named(const std::string& name) {
  const Board* const board = find_board(name);
  return board != nullptr ? std::string(board->cpu) : name;
}

/// A core that has both counts as 64-bit.
Architecture architecture_of_cpu(const std::string& cpu) {
  if (cpu.empty() || cpu == "native") return host_architecture();
  std::vector<std::string> known;
  for (const Board& board : boards()) known.emplace_back(board.name);
  for (const ArchitectureFacts& row : architectures()) {
    if (knows_cpu(row.architecture, cpu_named(cpu))) return row.architecture;
    for (const std::string& name : cpu_names(row.architecture)) {
      if (std::ranges::count(known, name) == 0) known.push_back(name);
    }
  }
  const std::vector<std::string> nearest = nearest_words(cpu, known);
  std::string hint = "nncc targets lists the CPUs of common devices";
  if (!nearest.empty()) hint = fmt::format("-mcpu={}; {}", fmt::join(nearest, " or -mcpu="), hint);
  throw UsageError(fmt::format("nncc has no CPU {}", in_quotes(cpu)), hint);
}

}  // namespace

bool is_cpu_of(Architecture architecture, const std::string& cpu) {
  return architecture_of_cpu(cpu) == architecture || knows_cpu(architecture, cpu_named(cpu));
}

Target resolve_target(const TargetFlags& flags) {
  Target target{flags.triple.empty() ? Platform::of(architecture_of_cpu(flags.cpu))
                                     : Platform::parse(flags.triple)};
  if (!flags.cpu.empty() && !is_cpu_of(target.architecture, flags.cpu)) {
    throw UsageError(
        fmt::format("-mcpu={} is not a CPU of -mtriple={}", flags.cpu, printable(flags.triple)));
  }
  target.cpu = flags.cpu == "native" ? llvm::sys::getHostCPUName().str() : cpu_named(flags.cpu);
  if (const Board* const board = find_board(flags.cpu)) target.board = board->name;
  if (!knows_cpu(target.architecture, target.cpu)) target.cpu = target.facts().default_cpu;
  choose_features(target, flags);
  target.model = model_cpu(target);
  return target;
}

Target stand_in_for(const Target& target, const Target& host) {
  Target stand_in = host;
  stand_in.board = "stand-in for " + target.title();
  CpuModel& model = stand_in.model = target.model;
  // Of the units that have a feature of their own, only float16 is plain arithmetic.
  for (const MultiplyUnit& unit : multiply_units()) {
    if (unit.own_feature != kHalfArithmetic) std::erase(model.features, unit.own_feature);
  }
  model.halide_target = host.model.halide_target;
  model.has_rounding = host.model.has_rounding;
  model.maximum_passes_nan = host.model.maximum_passes_nan;
  return stand_in;
}

std::vector<Target> resolve_targets(const TargetFlags& flags) {
  std::vector<Target> targets;
  for (const std::string& cpu : split(flags.cpu, ",")) {
    if (cpu.empty() && !flags.cpu.empty()) throw UsageError("-mcpu has an empty name in its list");
    const Target target = resolve_target({flags.triple, cpu, flags.attributes});
    for (const Target& other : targets) {
      if (other.triple != target.triple) {
        throw UsageError(fmt::format("{} and {} have different architectures", other.cpu, cpu),
                         "build a library for each, or name one architecture with -mtriple");
      }
      if (other.features == target.features &&
          other.is_for_in_order_cores() == target.is_for_in_order_cores()) {
        throw UsageError(fmt::format("a library cannot tell {} from {}, since nncc uses the same "
                                     "instructions on both",
                                     other.title(), target.title()),
                         "leave one of them out");
      }
    }
    targets.push_back(target);
  }
  std::ranges::sort(targets, {}, [](const Target& target) {
    return std::tuple(-std::ssize(target.features), target.is_for_in_order_cores(), target.cpu);
  });
  return targets;
}

}  // namespace nncc
