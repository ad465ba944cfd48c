#include "devices/device.h"

#include <algorithm>

#include "codegen/target/cpu_features.h"
#include "codegen/target/resolve.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Emulating the very CPU, where qemu has it, also shows that the code needs nothing more.
std::string qemu_cpu(const Target& target) {
  constexpr std::string_view kEmulated[] = {"cortex-a35", "cortex-a53", "cortex-a57",
                                            "cortex-a72", "cortex-a76", "neoverse-n1"};
  switch (target.architecture) {
    case Architecture::X86_64:
      return target.features.empty() ? "qemu64,-pni" : "max";
    case Architecture::Armv7:
      return "cortex-a9";
    case Architecture::AArch64:
      break;
  }
  if (target.has("i8mm")) return "max";
  if (target.has("dotprod") && target.cpu != "neoverse-n1") return "cortex-a76";
  if (target.cpu == "generic") return "cortex-a53";
  return std::ranges::count(kEmulated, target.cpu) > 0 ? target.cpu : "max";
}

std::vector<std::string> qemu_command(const Path& program, const Target& target) {
  const std::string name = fmt::format("qemu-{}", target.architecture_facts().qemu_name);
  return {find_program({name, name + "-static"}, "--device qemu", "apt-get install qemu-user"),
          "-cpu", qemu_cpu(target), program.string()};
}

/// The -mattr that turns what a CPU's name implies into what a device reports.
std::string corrections_for(const DeviceFacts& facts) {
  if (!facts.flags) return {};
  const Target named = resolve_target({.cpu = facts.cpu});
  std::set<std::string> reported = features_reported_by(*facts.flags, named.architecture);
  // An x86 CPU is named by its features, and an Arm core by a number that LLVM may not know.
  if (named.architecture == Architecture::X86_64)
    std::erase_if(reported, [&](const std::string& feature) { return !named.has(feature); });
  return attributes_toward(reported, named);
}

}  // namespace

Device::Device(DeviceAddress address) : address_(std::move(address)) {
  if (!address_.is_remote()) {
    facts_ = local_facts();
    return;
  }
  const std::string answer = shell_.emplace(address_).ask(kFactsCommands);
  facts_ = in_context(name(), [&] { return parse_facts(answer); });
}

bool Device::has_architecture(const Platform& platform) const {
  if (platform.architecture != Architecture::Armv7)
    return facts_.machine == platform.architecture_name();
  return facts_.machine == "aarch64" || facts_.machine.starts_with("armv7") ||
         facts_.machine.starts_with("armv8");
}

TargetFlags Device::own_target() const {
  const Platform armv7 = Platform::of(Architecture::Armv7);
  if (facts_.word_bits == 32 && has_architecture(armv7)) {
    require(can_run(resolve_target({armv7.triple})), "{} has no NEON, which nncc needs", name());
    return {armv7.triple, is_cpu_of(Architecture::Armv7, facts_.cpu) ? facts_.cpu : "generic"};
  }
  const bool has_known_kernel = facts_.machine == "x86_64" || facts_.machine == "aarch64";
  if (has_known_kernel && facts_.word_bits == 64)
    return {.cpu = facts_.cpu, .attributes = corrections_for(facts_)};
  throw UserError(
      fmt::format("{} runs {}-bit programs on {}, and nncc's targets are x86-64, AArch64 and Armv7",
                  name(), facts_.word_bits, printable(facts_.machine)),
      has_known_kernel
          ? fmt::format("-mcpu={}, for the 64-bit code that its kernel can run", facts_.cpu)
          : "");
}

bool Device::can_run(const Target& target) const {
  if (!has_architecture(target)) return false;
  if (facts_.flags)
    return std::ranges::includes(features_reported_by(*facts_.flags, target.architecture),
                                 target.features);
  // All 32-bit targets have the same instructions.
  if (target.architecture == Architecture::Armv7) return true;
  const Target own = resolve_target(
      {.triple = target.triple, .cpu = address_.is_remote() ? facts_.cpu : "native"});
  return std::ranges::includes(own.features, target.features);
}

void Device::check_architecture(const Platform& platform) const {
  if (has_architecture(platform)) return;
  throw UserError(
      fmt::format("{} cannot run code for {}", address_.is_remote() ? name() : "this machine",
                  platform.architecture_name()),
      address_.is_remote() ? "leave out -mcpu and -mtriple"
                           : "--device qemu for results, or --device ssh://HOST");
}

void Device::check_can_start(const Target& target) const {
  if (is_emulated()) {
    qemu_command({}, target);
    if (!target.has("avx512f")) return;
    throw UserError(fmt::format("qemu cannot run code for {}, since it has no AVX-512", target.cpu),
                    "-mcpu=x86-64-v3, or --device ssh://HOST");
  }
  check_architecture(target);
  // A CPU's name alone proves nothing, and a library asks only for the features that it uses.
  const Target least = without_unused_features(target, [](std::string_view) { return false; });
  if ((address_.is_remote() && !facts_.flags) || can_run(least)) return;
  throw UserError(
      fmt::format("{} lacks instructions that code for {} needs",
                  address_.is_remote() ? name() : "this CPU", target.cpu),
      address_.is_remote() ? "leave out -mcpu" : "-mcpu=native, or --device ssh://HOST");
}

std::unique_ptr<Connection> Device::start(const Path& program, const Target& target) {
  const auto connect = [&](std::unique_ptr<ChildProcess> process) {
    return std::make_unique<Connection>(std::move(process), address_);
  };
  if (is_emulated()) return connect(ChildProcess::execute(qemu_command(program, target)));
  check_architecture(target);
  if (!address_.is_remote()) return connect(ChildProcess::execute({program.string()}));
  std::optional<RemoteShell> shell = std::exchange(shell_, std::nullopt);
  if (!shell) shell.emplace(address_);
  return connect(std::move(*shell).become(program));
}

}  // namespace nncc
