#pragma once

#include <string>
#include <vector>

#include "codegen/target.h"
#include "compiler/support/files.h"

namespace nncc {

/// Where compiled code runs.
enum class Device : uint8_t { Local, Qemu };

/// The command that starts `program` on a device. Throws a UserError if it cannot run the target.
std::vector<std::string> launch_command(Device device, const Target& target, const Path& program);

}  // namespace nncc
