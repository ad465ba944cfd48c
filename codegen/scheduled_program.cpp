#include "codegen/scheduled_program.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "codegen/target/cpu_features.h"

namespace nncc {
namespace {

/// Handing work to another core costs about a microsecond, and claiming more of it some cycles.
constexpr double kLeastGrainCycles = 3000;

void choose_plans(ScheduledProgram& scheduled,
                  const std::function<Plan(const Workload&)>& choose_plan, const Ties& ties) {
  std::unordered_map<std::string, int64_t> known;
  for (const Kernel& kernel : scheduled.program.kernels) {
    std::string key = to_string(kernel.workload);
    const auto tie = ties.find(std::ssize(scheduled.kernels));
    if (tie != ties.end()) key += fmt::format("tied to {}", tie->second.product);
    const auto [entry, is_new] = known.try_emplace(key, std::ssize(scheduled.routines));
    if (is_new) {
      Plan plan = in_context(kernel.title(), [&] { return choose_plan(kernel.workload); });
      if (tie != ties.end()) plan.tied_table = tie->second.table;
      scheduled.routines.push_back({kernel.workload, std::move(plan)});
    }
    const Plan& plan = scheduled.routines[entry->second].plan;
    scheduled.kernels.push_back({.routine = entry->second, .first_call = scheduled.calls});
    scheduled.calls += std::ssize(plan.phases);
    scheduled.scratch_bytes =
        std::max(scheduled.scratch_bytes, round_up(plan.scratch_bytes, kCacheLine));
  }
}

/// Gives views their addresses, and constants their places in the weights.
class AddressBook {
 public:
  explicit AddressBook(ScheduledProgram& scheduled) : scheduled_(scheduled) {}

  Location location_of(const View& view) {
    runtime::Address start = start_of(view.buffer);
    if (!view.byte_offset.is_constant()) return {start, view.byte_offset};
    start.offset += view.byte_offset.value();
    return {start};
  }

  Location operand_location(int64_t kernel, int64_t operand) {
    const View& view = scheduled_.program.kernels[kernel].operands[operand];
    const auto& packings = scheduled_.plan_of(kernel).packings;
    if (!packings.contains(operand)) return location_of(view);
    return {{runtime::kWeightsBase, place(view.buffer, packings.at(operand))}};
  }

  int64_t place_initial_value(const State& state) {
    const std::optional<Tensor>& initial = state.input.initial;
    return initial ? place(state.view.buffer, std::nullopt) : 0;
  }

 private:
  runtime::Address start_of(int64_t index) {
    const Buffer& buffer = scheduled_.program.buffers[index];
    switch (buffer.home) {
      case Buffer::Home::Input:
        return {runtime::kFirstPortBase + buffer.port, 0};
      case Buffer::Home::Output:
        return {runtime::kFirstPortBase + std::ssize(scheduled_.program.inputs) + buffer.port, 0};
      case Buffer::Home::RowPadding:
        return {runtime::kRowPaddingBase, buffer.port * buffer.bytes};
      case Buffer::Home::Arena:
      case Buffer::Home::State:
        return {runtime::kArenaBase, scheduled_.arena.buffer_offsets[index]};
      case Buffer::Home::Constant:
        break;
    }
    return {runtime::kWeightsBase, place(index, std::nullopt)};
  }

  int64_t place(int64_t buffer, const std::optional<Packing>& packing) {
    const Program& program = scheduled_.program;
    const auto [entry, is_new] =
        offsets_.try_emplace({program.identity_of(buffer), packing}, scheduled_.weights_bytes);
    if (is_new) {
      scheduled_.weights.push_back(
          {buffer, program.buffers[buffer].constant, packing, entry->second});
      scheduled_.weights_bytes += round_up(scheduled_.weights.back().bytes(), kCacheLine);
    }
    return entry->second;
  }

  ScheduledProgram& scheduled_;
  std::map<std::pair<ConstantIdentity, std::optional<Packing>>, int64_t> offsets_;
};

void assign_addresses(ScheduledProgram& scheduled, const Ties& ties) {
  AddressBook book(scheduled);
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) {
    const Kernel& kernel = scheduled.program.kernels[i];
    std::vector<Location>& locations = scheduled.kernels[i].locations;
    locations = {book.location_of(kernel.result),
                 {{runtime::kArenaBase, scheduled.arena.temporary_offsets[i]}}};
    for (int64_t operand = 0; operand < std::ssize(kernel.operands); ++operand) {
      const bool is_tied = operand == TiedTable::kOperand && ties.contains(i);
      locations.push_back(is_tied ? book.operand_location(ties.at(i).product, ties.at(i).operand)
                                  : book.operand_location(i, operand));
    }
  }
  for (const Statement& statement : scheduled.program.statements) {
    const auto* measure = statement.as<statement::Measure>();
    scheduled.measured.push_back(measure != nullptr ? book.location_of(measure->value)
                                                    : Location());
  }
  for (const State& state : scheduled.program.states)
    scheduled.states.emplace_back(book.location_of(state.view).start,
                                  book.place_initial_value(state));
}

}  // namespace

int64_t grain_of(const Phase& phase, int64_t tasks) {
  const double task_cycles =
      (phase.estimated_cycles + 1e-9) / static_cast<double>(Split::typical_extent(phase.tasks));
  const double least_shared_cycles = runtime::kLeastSharedGrains * kLeastGrainCycles;
  if (task_cycles * static_cast<double>(tasks) < least_shared_cycles) return tasks;
  return static_cast<int64_t>(std::ceil(kLeastGrainCycles / task_cycles));
}

std::vector<Plan> ScheduledProgram::plans() const {
  std::vector<Plan> result;
  for (const Routine& routine : routines) result.push_back(routine.plan);
  return result;
}

Target ScheduledProgram::required_target() const {
  return without_unused_features(target, [&](std::string_view feature) {
    return std::ranges::any_of(routines,
                               [&](const Routine& routine) { return routine.plan.needs(feature); });
  });
}

std::vector<double> ScheduledProgram::sum_by_kernel(std::span<const double> by_call) const {
  std::vector<double> sums;
  for (int64_t kernel = 0; kernel < std::ssize(kernels); ++kernel) {
    sums.push_back(std::accumulate(by_call.begin() + kernels[kernel].first_call,
                                   by_call.begin() + end_call(kernel), 0.0));
  }
  return sums;
}

ScheduledProgram schedule_program(Program program, const Target& target,
                                  const std::function<Plan(const Workload&)>& choose_plan,
                                  const Ties& ties) {
  ScheduledProgram scheduled{target, std::move(program)};
  choose_plans(scheduled, choose_plan, ties);
  std::vector<KernelMemory> memory;
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) {
    memory.push_back({scheduled.plan_of(i).temporary_bytes, scheduled.plan_of(i).writes_once});
  }
  scheduled.arena = plan_arena(scheduled.program, memory);
  assign_addresses(scheduled, ties);
  return scheduled;
}

}  // namespace nncc
