#include "packaging/library.h"

#include "codegen/instructions.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Code reaches read-only data through 32-bit offsets, and the user's program needs some of them.
constexpr int64_t kMostBytes = int64_t{1900} << 20;

}  // namespace

std::pair<int64_t, int64_t> Library::table_lengths() const {
  std::pair<int64_t, int64_t> most;
  for (const CompiledProgram& variant : variants) {
    const Instructions instructions = make_instructions(variant.scheduled);
    most = {std::max(most.first, instructions.base_count),
            std::max(most.second, instructions.size_count)};
  }
  return most;
}

int64_t Library::arena_bytes() const {
  int64_t most = 0;
  for (const CompiledProgram& variant : variants)
    most = std::max(most, variant.scheduled.arena.bytes);
  return most;
}

int64_t Library::scratch_bytes() const {
  int64_t most = 0;
  for (const CompiledProgram& variant : variants)
    most = std::max(most, variant.scheduled.scratch_bytes);
  return most;
}

int64_t Library::workspace_bytes(int64_t threads) const {
  const auto [bases, sizes] = table_lengths();
  return runtime::shared_workspace_bytes(bases, sizes, arena_bytes()) +
         threads * runtime::thread_workspace_bytes(scratch_bytes());
}

std::string Library::describe_target() const {
  if (variants.size() == 1) return target().canonical();
  std::vector<std::string> cpus;
  for (const CompiledProgram& variant : variants) cpus.push_back(variant.scheduled.target.cpu);
  return fmt::format("{} {}", target().triple, fmt::join(cpus, ","));
}

bool fits(const ScheduledProgram& scheduled, WeightsHome weights) {
  if (scheduled.target.word_bytes() == 4)
    return scheduled.weights_bytes + scheduled.arena.bytes <= kMostBytes;
  return weights == WeightsHome::External || scheduled.weights_bytes <= kMostBytes;
}

void check_size(const ScheduledProgram& scheduled, WeightsHome weights) {
  if (fits(scheduled, weights)) return;
  require(scheduled.target.word_bytes() != 4,
          "the weights and the workspace take {}, and a 32-bit program has room for {}",
          format_bytes(scheduled.weights_bytes + scheduled.arena.bytes), format_bytes(kMostBytes));
  throw UserError(fmt::format("the packed weights take {}, and a library can hold {}",
                              format_bytes(scheduled.weights_bytes), format_bytes(kMostBytes)),
                  "--weights=external");
}

}  // namespace nncc
