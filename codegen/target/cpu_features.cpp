#include "codegen/target/cpu_features.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>
#include <set>

#include "codegen/target/llvm_target.h"
#include "schedules/machine/multiply_units.h"
#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

using Names = std::vector<std::string>;

/// A feature that kernels may use, and where a CPU reports it.
struct CheckedFeature {
  std::string_view name;
  runtime::CpuWord word;
  uint64_t bits;
};

constexpr uint64_t bit(unsigned number) { return uint64_t{1} << number; }

// Wide registers also need an operating system that saves them, hence the second entries.
constexpr CheckedFeature kX86Features[] = {
    {"sse3", runtime::kX86Leaf1Ecx, bit(0)},
    {"ssse3", runtime::kX86Leaf1Ecx, bit(9)},
    {"fma", runtime::kX86Leaf1Ecx, bit(12)},
    {"sse4.1", runtime::kX86Leaf1Ecx, bit(19)},
    {"sse4.2", runtime::kX86Leaf1Ecx, bit(20)},
    {"avx", runtime::kX86Leaf1Ecx, bit(28)},
    {"avx", runtime::kX86SavedState, 0x6},
    {"f16c", runtime::kX86Leaf1Ecx, bit(29)},
    {"bmi", runtime::kX86Leaf7Ebx, bit(3)},
    {"avx2", runtime::kX86Leaf7Ebx, bit(5)},
    {"bmi2", runtime::kX86Leaf7Ebx, bit(8)},
    {"avx512f", runtime::kX86Leaf7Ebx, bit(16)},
    {"avx512f", runtime::kX86SavedState, 0xe0},
    {"avx512dq", runtime::kX86Leaf7Ebx, bit(17)},
    {"avx512cd", runtime::kX86Leaf7Ebx, bit(28)},
    {"avx512bw", runtime::kX86Leaf7Ebx, bit(30)},
    {"avx512vl", runtime::kX86Leaf7Ebx, bit(31)},
    {"lzcnt", runtime::kX86ExtendedEcx, bit(5)},
    {"avx512vnni", runtime::kX86Leaf7Ecx, bit(11)},
    {"avxvnni", runtime::kX86Leaf7Sub1Eax, bit(4)},
    {"amx-int8", runtime::kX86Leaf7Edx, bit(24) | bit(25)},
    {"amx-int8", runtime::kX86SavedState, runtime::kX86TileState},
};
constexpr CheckedFeature kAArch64Features[] = {
    {"neon", runtime::kArmHwcap, runtime::kAArch64Neon},
    {kHalfArithmetic, runtime::kArmHwcap, runtime::kAArch64HalfArithmetic},
    {"dotprod", runtime::kArmHwcap, runtime::kAArch64DotProduct},
    {"i8mm", runtime::kArmHwcap2, runtime::kAArch64IntegerMatrices}};
constexpr CheckedFeature kArmv7Features[] = {{"neon", runtime::kArmHwcap, bit(12)}};

/// Where Linux has another word for a feature than LLVM.
constexpr std::pair<std::string_view, std::string_view> kLinuxNames[] = {
    {"sse3", "pni"},
    {"sse4.1", "sse4_1"},
    {"sse4.2", "sse4_2"},
    {"bmi", "bmi1"},
    {"lzcnt", "abm"},
    {"avx512vnni", "avx512_vnni"},
    {"avxvnni", "avx_vnni"},
    {"amx-int8", "amx_int8"},
    {"neon", "asimd"},
    {"dotprod", "asimddp"},
    {kHalfArithmetic, "asimdhp"}};

/// The starts of features that do not allow instructions, but demand something of all code.
constexpr std::string_view kDemands[] = {"call-saved-", "execute-only", "harden-",   "long-calls",
                                         "lvi-",        "reserve-",     "retpoline", "seses",
                                         "soft-float",  "strict-align"};

using NameList = llvm::SmallVector<llvm::StringRef>;

void list_x86_cpus(NameList& names) { llvm::X86::fillValidCPUArchList(names, /*Only64Bit=*/true); }

void list_aarch64_cpus(NameList& names) { llvm::AArch64::fillValidCPUArchList(names); }

void list_armv7_cpus(NameList& names) {
  llvm::ARM::fillValidCPUArchList(names);
  llvm::erase_if(names, [](llvm::StringRef cpu) {
    const llvm::StringRef version = llvm::ARM::getArchName(llvm::ARM::parseCPUArch(cpu));
    return llvm::ARM::parseArchProfile(version) != llvm::ARM::ProfileKind::A;
  });
  names.push_back("generic");
}

std::set<std::string> x86_extensions() {
  NameList features;
  for (const std::string& cpu : cpu_names(Architecture::X86_64))
    llvm::X86::getFeaturesForCPU(cpu, features);
  std::set<std::string> extensions(features.begin(), features.end());
  for (const char* baseline : {"64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "x87"})
    extensions.erase(baseline);
  return extensions;
}

std::set<std::string> aarch64_extensions() {
  std::set<std::string> extensions;
  for (const auto& extension : llvm::AArch64::Extensions)
    extensions.emplace(extension.PosTargetFeature.substr(1));
  extensions.erase("fp-armv8");
  return extensions;
}

/// Its code is always for the generic CPU.
std::set<std::string> armv7_extensions() { return {}; }

struct InstructionSet {
  Architecture architecture;
  std::span<const CheckedFeature> checked;
  void (*list_cpus)(NameList&);
  /// Every extension beyond the baseline, as opposed to LLVM's tuning flags.
  std::set<std::string> (*extensions)();
  /// A tuning flag for all its CPUs.
  std::string_view tuning;
};

constexpr InstructionSet kInstructionSets[] = {
    // LLVM would split vpdpwssd for its latency, which a tile of sums hides anyway.
    {Architecture::X86_64, kX86Features, list_x86_cpus, x86_extensions, "+fast-dpwssd"},
    {Architecture::AArch64, kAArch64Features, list_aarch64_cpus, aarch64_extensions},
    {Architecture::Armv7, kArmv7Features, list_armv7_cpus, armv7_extensions},
};

const InstructionSet& instructions_of(Architecture architecture) {
  const auto* row =
      std::ranges::find(kInstructionSets, architecture, &InstructionSet::architecture);
  ensure(row != std::end(kInstructionSets), "an architecture has no instruction set");
  return *row;
}

std::span<const CheckedFeature> checked_features(Architecture architecture) {
  return instructions_of(architecture).checked;
}

std::unique_ptr<llvm::MCSubtargetInfo> describe(const Target& target, const Names& switches) {
  const std::string features = fmt::format("{}", fmt::join(switches, ","));
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      find_llvm_target(target.triple)
          .createMCSubtargetInfo(llvm::Triple(target.triple), target.cpu, features));
}

/// What the host really has, which a hypervisor may have cut down, and then -mattr.
Names requested_switches(const Target& target, const TargetFlags& flags) {
  Names switches;
  if (const ArchitectureFacts& facts = target.architecture_facts(); facts.are_vectors_optional)
    switches.push_back(fmt::format("+{}", facts.vector_feature));
  if (flags.cpu == "native") {
    const llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
    for (const CheckedFeature& feature : checked_features(target.architecture)) {
      if (host.contains(feature.name))
        switches.push_back(
            fmt::format("{}{}", host.lookup(feature.name) ? '+' : '-', feature.name));
    }
  }
  Names known;
  for (const auto& feature : describe(target, {})->getAllProcessorFeatures())
    known.emplace_back(feature.Key);
  for (const std::string& attribute :
       flags.attributes.empty() ? Names() : split(flags.attributes, ",")) {
    const bool has_sign = attribute.starts_with('+') || attribute.starts_with('-');
    if (!has_sign || std::ranges::count(known, attribute.substr(1)) == 0) {
      throw UsageError(fmt::format("-mattr has {}, which is not +feature or -feature for {}",
                                   in_quotes(attribute), target.architecture_name()),
                       list_names(nearest_words(attribute.substr(has_sign ? 1 : 0), known)));
    }
    switches.push_back(attribute);
  }
  return switches;
}

}  // namespace

Names cpu_names(Architecture architecture) {
  NameList names;
  instructions_of(architecture).list_cpus(names);
  return {names.begin(), names.end()};
}

void choose_features(Target& target, const TargetFlags& flags) {
  const auto requested = describe(target, requested_switches(target, flags));
  const auto has = [&](std::string_view name) {
    return requested->checkFeatures(fmt::format("+{}", name));
  };
  const ArchitectureFacts& facts = target.architecture_facts();
  if (!has(facts.vector_feature))
    throw UsageError(fmt::format("nncc needs {}", facts.vector_feature_title));
  // AVX-512 is used whole or not at all.
  const auto is_usable = [&](std::string_view name) {
    return has(name) && (!name.starts_with("avx512") || (has("avx512cd") && has("avx512bw") &&
                                                         has("avx512dq") && has("avx512vl")));
  };
  const InstructionSet& instructions = instructions_of(target.architecture);
  std::set<std::string> used;
  for (const CheckedFeature& feature : checked_features(target.architecture)) {
    if (!is_usable(feature.name)) continue;
    used.emplace(feature.name);
    target.required_cpu_bits[feature.word] |= feature.bits;
  }
  target.features = {used.begin(), used.end()};

  Names switches;
  const std::set<std::string> extensions = instructions.extensions();
  for (const auto& feature : describe(target, {})->getEnabledProcessorFeatures()) {
    if (extensions.contains(feature.Key) && !used.contains(feature.Key))
      switches.push_back(fmt::format("-{}", feature.Key));
  }
  for (const std::string& feature : used) switches.push_back("+" + feature);
  if (!instructions.tuning.empty()) switches.emplace_back(instructions.tuning);
  target.llvm_features = fmt::format("{}", fmt::join(switches, ","));

  for (const std::string& attribute : ignored_attributes(target, flags.attributes)) {
    const auto is_demanded = [&](std::string_view start) {
      return attribute.starts_with(fmt::format("+{}", start));
    };
    if (std::ranges::any_of(kDemands, is_demanded))
      throw UsageError(fmt::format("nncc cannot make code for -mattr={}", attribute));
  }
}

Names ignored_attributes(const Target& target, const std::string& attributes) {
  if (attributes.empty()) return {};
  Target compiled_for = target;
  compiled_for.cpu = target.llvm_cpu();
  const auto actual = describe(compiled_for, {target.llvm_features});
  Names ignored;
  for (const std::string& attribute : split(attributes, ",")) {
    const std::string name = attribute.substr(1);
    // The last word on a feature counts.
    std::erase_if(ignored, [&](const std::string& earlier) { return earlier.substr(1) == name; });
    if (actual->checkFeatures("+" + name) != attribute.starts_with('+'))
      ignored.push_back(attribute);
  }
  return ignored;
}

std::set<std::string> features_reported_by(const std::set<std::string>& flags,
                                           Architecture architecture) {
  std::set<std::string> features;
  for (const CheckedFeature& feature : checked_features(architecture)) {
    bool is_reported = flags.contains(std::string(feature.name));
    for (const auto& [name, linux_name] : kLinuxNames)
      is_reported =
          is_reported || (name == feature.name && flags.contains(std::string(linux_name)));
    if (is_reported) features.emplace(feature.name);
  }
  return features;
}

std::string attributes_toward(const std::set<std::string>& features, const Target& target) {
  Names switches;
  for (const std::string& feature : target.features) {
    if (!features.contains(feature)) switches.push_back("-" + feature);
  }
  for (const std::string& feature : features) {
    if (!target.has(feature)) switches.push_back("+" + feature);
  }
  return fmt::format("{}", fmt::join(switches, ","));
}

Target without_unused_features(Target target,
                               const std::function<bool(std::string_view feature)>& is_used) {
  for (const MultiplyUnit& unit : multiply_units()) {
    const std::string_view name = unit.own_feature;
    if (!target.has(name) || is_used(name)) continue;
    std::erase(target.features, name);
    target.llvm_features += fmt::format(",-{}", name);
    for (const CheckedFeature& feature : checked_features(target.architecture)) {
      if (feature.name == name) target.required_cpu_bits[feature.word] &= ~feature.bits;
    }
  }
  return target;
}

}  // namespace nncc
