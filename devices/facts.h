#pragma once

#include <cstdint>
#include <optional>
#include <set>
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
  /// The features that all its cores have, in Linux's words, if it is remote and lists them. A
  /// CPU's name does not tell: the chip's maker, the kernel or a hypervisor may have left some out.
  std::optional<std::set<std::string>> flags;
  /// Those of `cpus` that are not little, which a library uses by default.
  int64_t fast_cpus = 1;
  bool has_only_in_order_cores = false;
};

DeviceFacts local_facts();

/// Shell commands that every Linux and Android has.
extern const std::string_view kFactsCommands;
/// Reads what they print. Throws a UserError if it is something else.
DeviceFacts parse_facts(const std::string& answer);

}  // namespace nncc
