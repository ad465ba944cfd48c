#pragma once

#include <span>

#include "codegen/kernels/cache.h"
#include "codegen/scheduled_program.h"

namespace nncc {

struct CompiledProgram {
  ScheduledProgram scheduled;
  /// By routine.
  std::vector<std::string> objects;
  /// For the code that is linked with them. It takes most of the time of a small model's run.
  CacheOptions cache;
};

/// Where a library's weights are: in itself, or in a file that the caller passes in.
enum class WeightsHome : uint8_t { Embedded, External };

/// One model for one platform.
struct Library {
  std::string name;
  /// One for each CPU, the most capable first. They lay out their weights alike.
  std::vector<CompiledProgram> variants;
  WeightsHome weights = WeightsHome::Embedded;

  const ScheduledProgram& first() const { return variants.front().scheduled; }
  const Target& target() const { return first().target; }
  const CacheOptions& cache() const { return variants.front().cache; }
  bool has_external_weights() const { return weights == WeightsHome::External; }
  /// Whether it has NAME_run, whose bare pointers cannot say what their sizes are.
  bool takes_pointers() const { return !first().program.has_open_ports(); }

  /// These suit every variant. The tables are those of base addresses and of sizes.
  std::pair<int64_t, int64_t> table_lengths() const;
  int64_t arena_bytes() const;
  int64_t scratch_bytes() const;
  int64_t workspace_bytes(int64_t threads) const;

  /// "x86_64-unknown-linux-gnu x86-64-v4,x86-64-v3", or the canonical target if there is one CPU.
  std::string describe_target() const;
};

/// Whether the platform can address the weights and the workspace.
bool fits(const ScheduledProgram& scheduled, WeightsHome weights);
/// Throws a UserError if not.
void check_size(const ScheduledProgram& scheduled, WeightsHome weights);

}  // namespace nncc
