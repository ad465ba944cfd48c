#include "codegen/scheduled_program.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "compiler/support/text.h"

namespace nncc {
namespace {

/// Handing work to another core costs about a microsecond, and claiming more of it some cycles.
constexpr double kLeastParallelCycles = 12000;
constexpr double kLeastGrainCycles = 3000;

void choose_plans(ScheduledProgram& scheduled,
                  const std::function<Plan(const Workload&)>& choose_plan) {
  std::unordered_map<std::string, int64_t> known;
  for (const Kernel& kernel : scheduled.program.kernels) {
    const auto [entry, is_new] =
        known.try_emplace(to_string(kernel.workload), std::ssize(scheduled.routines));
    if (is_new) {
      const std::string place = kernel.sources.empty() ? summarize(kernel.workload)
                                                       : "node " + in_quotes(kernel.sources[0]);
      scheduled.routines.push_back(
          {kernel.workload, in_context(place, [&] { return choose_plan(kernel.workload); })});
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

  runtime::Address address_of(const View& view) {
    const Buffer& buffer = scheduled_.program.buffers[view.buffer];
    switch (buffer.home) {
      case Buffer::Home::Input:
        return {runtime::kFirstPortBase + buffer.port, view.byte_offset};
      case Buffer::Home::Output:
        return {runtime::kFirstPortBase + std::ssize(scheduled_.program.inputs) + buffer.port,
                view.byte_offset};
      case Buffer::Home::RowPadding:
        return {runtime::kRowPaddingBase, buffer.port * buffer.bytes};
      case Buffer::Home::Arena:
        return {runtime::kArenaBase,
                scheduled_.arena.buffer_offsets[view.buffer] + view.byte_offset};
      case Buffer::Home::Constant:
        break;
    }
    return {runtime::kWeightsBase,
            place({view.buffer}, {buffer.bytes, nullptr}) + view.byte_offset};
  }

  runtime::Address packed_address(const View& view, int64_t routine, int64_t operand,
                                  const Packing& packing) {
    return {runtime::kWeightsBase, place({view.buffer, routine, operand}, packing)};
  }

 private:
  int64_t place(const WeightBlock::Origin& origin, const Packing& packing) {
    const auto [entry, is_new] = offsets_.try_emplace(origin, scheduled_.weights_bytes);
    if (is_new) {
      scheduled_.weights.push_back({origin, entry->second, packing.bytes,
                                    scheduled_.program.buffers[origin.buffer].constant,
                                    packing.pack});
      scheduled_.weights_bytes += round_up(packing.bytes, kCacheLine);
    }
    return entry->second;
  }

  ScheduledProgram& scheduled_;
  std::map<WeightBlock::Origin, int64_t> offsets_;
};

void assign_addresses(ScheduledProgram& scheduled) {
  AddressBook book(scheduled);
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) {
    const Kernel& kernel = scheduled.program.kernels[i];
    const auto& packings = scheduled.plan_of(i).packings;
    std::vector<runtime::Address>& addresses = scheduled.kernels[i].addresses;
    addresses = {book.address_of(kernel.result),
                 {runtime::kArenaBase, scheduled.arena.temporary_offsets[i]}};
    for (int64_t operand = 0; operand < std::ssize(kernel.operands); ++operand) {
      const View& view = kernel.operands[operand];
      addresses.push_back(packings.contains(operand)
                              ? book.packed_address(view, scheduled.kernels[i].routine, operand,
                                                    packings.at(operand))
                              : book.address_of(view));
    }
  }
  for (const Assertion& assertion : scheduled.program.assertions) {
    scheduled.assertion_addresses.push_back(book.address_of(assertion.condition));
  }
}

}  // namespace

int64_t grain_of(const Phase& phase) {
  if (phase.estimated_cycles < kLeastParallelCycles) return phase.tasks;
  return static_cast<int64_t>(
      std::ceil(kLeastGrainCycles / phase.estimated_cycles * static_cast<double>(phase.tasks)));
}

std::vector<Plan> ScheduledProgram::plans() const {
  std::vector<Plan> result;
  for (const Routine& routine : routines) result.push_back(routine.plan);
  return result;
}

std::vector<double> ScheduledProgram::sum_by_kernel(std::span<const double> by_call) const {
  std::vector<double> sums;
  for (int64_t kernel = 0; kernel < std::ssize(kernels); ++kernel) {
    sums.push_back(std::accumulate(by_call.begin() + kernels[kernel].first_call,
                                   by_call.begin() + end_call(kernel), 0.0));
  }
  return sums;
}

int64_t ScheduledProgram::workspace_bytes(int64_t threads) const {
  return runtime::shared_workspace_bytes(std::ssize(program.inputs) + std::ssize(program.outputs),
                                         arena.bytes) +
         threads * runtime::thread_workspace_bytes(scratch_bytes);
}

ScheduledProgram schedule_program(Program program, const Target& target,
                                  const std::function<Plan(const Workload&)>& choose_plan) {
  ScheduledProgram scheduled{target, std::move(program)};
  choose_plans(scheduled, choose_plan);
  std::vector<KernelMemory> memory;
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) {
    memory.push_back({scheduled.plan_of(i).temporary_bytes, scheduled.plan_of(i).writes_once});
  }
  scheduled.arena = plan_arena(scheduled.program, memory);
  assign_addresses(scheduled);
  return scheduled;
}

}  // namespace nncc
