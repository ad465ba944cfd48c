#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace nncc {

/// What a device says about itself.
struct DeviceFacts {
  /// Of its kernel, as `uname -m` has it.
  std::string machine;
  /// Of its programs, which may be 32 on a 64-bit kernel.
  int64_t word_bits = 64;
  int64_t cpus = 1;
  /// LLVM's name for its CPU, or for the nearest that can be told. Empty if it is not x86 or Arm.
  std::string cpu;
};

DeviceFacts local_facts();

/// Shell commands that every Linux and Android has.
extern const std::string_view kFactsCommands;
/// Reads what they print. Throws a UserError if it is something else.
DeviceFacts parse_facts(const std::string& answer);

}  // namespace nncc
