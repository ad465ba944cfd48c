#include "codegen/target/architectures.h"

#include <algorithm>

#include "support/error.h"

namespace nncc {
namespace {

constexpr ArchitectureFacts kArchitectures[] = {
    {.architecture = Architecture::X86_64,
     .name = "x86_64",
     .apple_name = "x86_64",
     .qemu_name = "x86_64",
     .baseline_cpu = "x86-64",
     .vector_feature = "sse2",
     .vector_feature_title = "SSE2"},
    {.architecture = Architecture::AArch64,
     .name = "aarch64",
     .apple_name = "arm64",
     .qemu_name = "aarch64",
     .baseline_cpu = "generic",
     .vector_feature = "neon",
     .vector_feature_title = "NEON"},
    {.architecture = Architecture::Armv7,
     .name = "armv7",
     .apple_name = "armv7",
     .qemu_name = "arm",
     .word_bytes = 4,
     .baseline_cpu = "generic",
     .baseline_switches = "-neon,+vfp3d16",
     .vector_feature = "neon",
     .vector_feature_title = "NEON",
     .are_vectors_optional = true,
     .vectors_flush_denormals = true,
     .checks_alignment = true,
     .needs_helpers = true,
     .has_timing_models = false},
};

}  // namespace

std::span<const ArchitectureFacts> architectures() { return kArchitectures; }

const ArchitectureFacts& facts_of(Architecture architecture) {
  const auto* row =
      std::ranges::find(kArchitectures, architecture, &ArchitectureFacts::architecture);
  ensure(row != std::end(kArchitectures), "an architecture has no row");
  return *row;
}

}  // namespace nncc
