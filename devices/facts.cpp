#include "devices/facts.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "codegen/target/resolve.h"
#include "runtime/cores.h"
#include "support/text.h"
#include "support/workers.h"

namespace nncc {
namespace {

/// LLVM reads /proc/cpuinfo only for Arm. The first row that a CPU matches names it.
struct X86Model {
  /// The start of "vendor_id" and "cpu family", joined by a space.
  std::string_view family;
  /// 1 to 4, as in x86-64-v4.
  int level;
  /// What tells it from the rows after it.
  std::string_view flag;
  std::string_view cpu;
};

constexpr X86Model kX86Models[] = {
    {"AuthenticAMD 26", 4, "sse2", "znver5"},
    {"AuthenticAMD 25", 4, "sse2", "znver4"},
    {"AuthenticAMD 25", 3, "sse2", "znver3"},
    {"AuthenticAMD 23", 3, "clwb", "znver2"},
    {"AuthenticAMD 23", 3, "sse2", "znver1"},
    {"GenuineIntel", 4, "amx_tile", "sapphirerapids"},
    {"GenuineIntel", 4, "avx512_vbmi2", "icelake-server"},
    {"GenuineIntel", 4, "avx512_vnni", "cascadelake"},
    {"GenuineIntel", 4, "sse2", "skylake-avx512"},
    {"GenuineIntel", 3, "avx_vnni", "alderlake"},
    {"GenuineIntel", 3, "clflushopt", "skylake"},
    {"GenuineIntel", 3, "adx", "broadwell"},
    {"GenuineIntel", 3, "sse2", "haswell"},
    {"", 4, "sse2", "x86-64-v4"},
    {"", 3, "sse2", "x86-64-v3"},
    {"", 2, "sse2", "x86-64-v2"},
};

/// What levels 2, 3 and 4 add of the instructions that nncc emits, in Linux's spelling.
constexpr std::string_view kLevelFlags[] = {"pni ssse3 sse4_1 sse4_2",
                                            "avx avx2 fma f16c bmi1 bmi2 abm",
                                            "avx512f avx512dq avx512cd avx512bw avx512vl"};

std::string field_of(const std::string& cpuinfo, std::string_view name) {
  for (const std::string& line : split(cpuinfo, "\n")) {
    const auto [key, value] = llvm::StringRef(line).split(':');
    if (key.trim() == llvm::StringRef(name)) return value.trim().str();
  }
  return {};
}

std::optional<std::set<std::string>> flags_of_all_cores(const std::vector<std::string>& lines) {
  std::optional<std::set<std::string>> common;
  for (const std::string& line : lines) {
    const auto [key, value] = llvm::StringRef(line).split(':');
    if (key.trim() != "Features" && key.trim() != "flags") continue;
    std::set<std::string> shared;
    for (const std::string& flag : split(value.trim().str(), " ")) {
      if (!common || common->contains(flag)) shared.insert(flag);
    }
    common = std::move(shared);
  }
  return common;
}

/// From the lines of /proc/cpuinfo, and one of "capacity: N" for each core that has one.
void count_kinds_of_cores(const std::vector<std::string>& lines, DeviceFacts& facts) {
  runtime::CoreCensus census;
  for (const std::string& line : lines) {
    census.read(line.c_str());
    const auto [key, value] = llvm::StringRef(line).split(": ");
    if (key == "capacity") census.add_capacity(parse_integer(value).value_or(0));
  }
  facts.fast_cpus = facts.machine == "x86_64" ? facts.cpus : census.fast_cores(facts.cpus);
  facts.has_only_in_order_cores = census.has_only_in_order_cores();
}

std::string name_x86(const std::string& cpuinfo) {
  const std::string family = field_of(cpuinfo, "vendor_id") + ' ' + field_of(cpuinfo, "cpu family");
  const std::vector<std::string> flags = split(field_of(cpuinfo, "flags"), " ");
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, flag) > 0; };
  int level = 1;
  while (level < 4 && std::ranges::all_of(split(kLevelFlags[level - 1], " "), has)) ++level;
  for (const X86Model& model : kX86Models) {
    if (family.starts_with(model.family) && level >= model.level && has(model.flag))
      return std::string(model.cpu);
  }
  return "x86-64";
}

}  // namespace

// The fifth byte of an ELF file is 1 for 32 bits and 2 for 64.
const std::string_view kFactsCommands = R"(uname -m
nproc 2>/dev/null || grep -c ^processor /proc/cpuinfo
dd if=/proc/self/exe bs=5 count=1 2>/dev/null; echo
cat /proc/cpuinfo; echo
for file in /sys/devices/system/cpu/cpu*/cpu_capacity; do
  read capacity <"$file" && echo "capacity: $capacity"
done 2>/dev/null)";

DeviceFacts local_facts() {
  const Target host = resolve_target({.cpu = "native"});
  DeviceFacts facts{std::string(host.architecture_name()), 64, usable_cpus(), host.cpu};
  std::ostringstream cpuinfo;
  // Only Arm has several kinds of cores that nncc tells apart.
  if (host.architecture == Architecture::AArch64) cpuinfo << std::ifstream("/proc/cpuinfo").rdbuf();
  count_kinds_of_cores(split(cpuinfo.str(), "\n"), facts);
  return facts;
}

DeviceFacts parse_facts(const std::string& answer) {
  const std::vector<std::string> lines = split(answer, "\n");
  const int64_t cpus = lines.size() > 3 ? parse_integer(lines[1]).value_or(0) : 0;
  require(cpus > 0 && lines[2].starts_with("\177ELF"), "it does not run Linux or Android");
  DeviceFacts facts{lines[0], lines[2].back() == 1 ? 32 : 64,
                    std::min<int64_t>(cpus, runtime::kMostThreads)};
  if (facts.machine == "x86_64") facts.cpu = name_x86(answer);
  if (facts.machine == "aarch64" || facts.machine.starts_with("arm"))
    facts.cpu = llvm::sys::detail::getHostCPUNameForARM(answer).str();
  facts.flags = flags_of_all_cores(lines);
  count_kinds_of_cores(lines, facts);
  return facts;
}

}  // namespace nncc
