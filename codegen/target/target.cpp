#include "codegen/target/target.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/cores.h"

namespace nncc {

bool Target::has(std::string_view feature) const {
  return std::ranges::count(features, feature) > 0;
}

std::string Target::llvm_cpu() const {
  // LLVM's 32-bit CPUs imply instructions that cannot all be switched off again, and with their
  // fused multiply-add it would lose the one that multiplies by a lane.
  return architecture == Architecture::Armv7 ? "generic" : cpu;
}

bool Target::is_for_in_order_cores() const {
  return std::ranges::any_of(runtime::kInOrderCores,
                             [&](const runtime::InOrderCore& core) { return core.name == cpu; });
}

std::string Target::canonical() const {
  return fmt::format("{} {}{}{}", triple, cpu, features.empty() ? "" : " +",
                     fmt::join(features, ",+"));
}

Target Target::on_linux() const {
  Target twin = *this;
  static_cast<Platform&>(twin) = Platform::of(architecture);
  return twin;
}

std::string Target::tuning_key() const {
  // A log has always named this CPU without them. A record that needs one names its own template or
  // types.
  constexpr std::string_view kUnnamedFeatures[] = {"i8mm", kHalfArithmetic};
  Target named = on_linux();
  for (const std::string_view feature : kUnnamedFeatures) std::erase(named.features, feature);
  return named.canonical();
}

}  // namespace nncc
