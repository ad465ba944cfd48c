#include "codegen/device/device.h"

#include <llvm/Support/Program.h>

#include <map>

#include "compiler/support/error.h"

namespace nncc {
namespace {

/// Emulating the very CPU, where qemu has it, also shows that the code needs nothing more.
std::string qemu_cpu(const Target& target) {
  static const std::map<std::string, std::string> kModels = {
      {"cortex-a35", "cortex-a35"}, {"cortex-a53", "cortex-a53"}, {"cortex-a57", "cortex-a57"},
      {"cortex-a72", "cortex-a72"}, {"cortex-a76", "cortex-a76"}, {"neoverse-n1", "neoverse-n1"},
      {"generic", "cortex-a53"}};
  if (target.features.empty()) return "qemu64,-pni";
  return kModels.contains(target.cpu) ? kModels.at(target.cpu) : "max";
}

}  // namespace

std::vector<std::string> launch_command(Device device, const Target& target, const Path& program) {
  if (device == Device::Local) {
    if (!target.is_host_architecture()) {
      throw UserError(
          fmt::format("this machine cannot run code for {}", target.architecture_name()),
          "--device qemu");
    }
    return {program.string()};
  }
  const std::string name = fmt::format("qemu-{}", target.architecture_name());
  for (const std::string& candidate : {name, name + "-static"}) {
    if (const auto path = llvm::sys::findProgramByName(candidate))
      return {*path, "-cpu", qemu_cpu(target), program.string()};
  }
  throw UserError(fmt::format("--device qemu needs {}, which is not on the PATH", name),
                  "apt-get install qemu-user");
}

}  // namespace nncc
