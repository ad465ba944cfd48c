#pragma once

#include <span>

#include "codegen/scheduled_program.h"

namespace nncc {

struct CompiledProgram {
  ScheduledProgram scheduled;
  /// By routine.
  std::vector<std::string> objects;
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

/// Throws a UserError if the platform cannot address the weights or the workspace.
void check_size(const ScheduledProgram& scheduled, WeightsHome weights);

}  // namespace nncc
