#include "driver/flags/targets.h"

#include <algorithm>

#include "codegen/target/cpu_features.h"
#include "codegen/target/resolve.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Each platform takes those of the CPUs that are of its architecture.
std::vector<std::vector<Target>> resolve_slices(const TargetFlags& flags) {
  std::vector<Platform> platforms;
  for (const SupportedPlatform& row : supported_platforms()) {
    const Platform platform = Platform::parse(std::string(row.triple));
    if (flags.triple.empty() && platform.format() == ObjectFormat::MachO)
      platforms.push_back(platform);
  }
  for (const std::string& triple : split(flags.triple, ",")) {
    if (!flags.triple.empty()) platforms.push_back(Platform::parse(triple));
  }
  const auto key = [](const Platform& platform) {
    return std::pair(platform.system, platform.architecture);
  };
  std::ranges::sort(platforms, {}, key);
  if (std::ranges::adjacent_find(platforms, {}, key) != platforms.end())
    throw UsageError("-mtriple names one platform twice");

  std::vector<std::vector<Target>> slices;
  std::vector<std::string> unused = split(flags.cpu, ",");
  std::erase(unused, "");
  const std::vector<std::string> cpus = unused;
  for (const Platform& platform : platforms) {
    if (platform.format() != ObjectFormat::MachO)
      throw UsageError("an XCFramework is for Apple's systems, and not for " + platform.triple);
    std::vector<std::string> own = cpus;
    std::erase_if(own,
                  [&](const std::string& cpu) { return !is_cpu_of(platform.architecture, cpu); });
    for (const std::string& cpu : own) std::erase(unused, cpu);
    slices.push_back(resolve_targets(
        {platform.triple, fmt::format("{}", fmt::join(own, ",")), flags.attributes}));
  }
  if (!unused.empty())
    throw UsageError(
        fmt::format("-mcpu={} is a CPU of none of the XCFramework's platforms", unused[0]));
  return slices;
}

}  // namespace

void choose_targets(const TargetFlags& flags, Options& options) {
  if (options.packaging == Packaging::XcFramework) {
    options.platforms = resolve_slices(flags);
  } else if (flags.triple.find(',') != std::string::npos) {
    throw UsageError("only --emit=xcframework takes several triples", "a build for each");
  } else if (!options.cluster.empty()) {
    // Each CPU is for other workers, so they need not suit one library.
    for (const std::string& cpu : split(flags.cpu, ","))
      options.platforms.push_back({resolve_target({flags.triple, cpu, flags.attributes})});
  } else {
    options.platforms = {resolve_targets(flags)};
  }
  options.target = options.platforms[0][0];
}

void warn_of_ignored_attributes(const std::string& attributes, const Options& options) {
  std::set<std::string> said;
  for (const std::vector<Target>& cpus : options.platforms) {
    for (const Target& target : cpus) {
      for (const std::string& attribute : ignored_attributes(target, attributes)) {
        if (!said.insert(attribute).second) continue;
        logging::warn(
            "warning: -mattr={} is ignored. For {}, nncc's kernels use {}", attribute, target.cpu,
            target.features.empty() ? "only SSE2"
                                    : fmt::format("{}", fmt::join(target.features, ", ")));
      }
    }
  }
}

void choose_target_to_run(Options& options) {
  std::vector<Target>& cpus = options.platforms[0];
  if (cpus[0].format() != ObjectFormat::Elf) {
    logging::info("note: code for {} cannot be run from here, so its kernels are built for Linux",
                  cpus[0].triple);
    for (Target& target : cpus) target = target.on_linux();
  }
  const Device& device = options.device();
  const auto runnable = std::ranges::find_if(cpus, [&](const Target& target) {
    // qemu has all that nncc emits, but for AVX-512.
    return device.is_emulated() ? !target.has("avx512f") : device.can_run(target);
  });
  options.target = runnable != cpus.end() ? *runnable : cpus.back();
  // As net_create chooses.
  for (const Target& target : cpus) {
    if (device.facts().has_only_in_order_cores && target.is_for_in_order_cores() &&
        target.features == options.target.features)
      options.target = target;
  }
  if (cpus.size() > 1)
    logging::info("note: {} runs the code for {}", device.name(), options.target.cpu);
}

}  // namespace nncc
