#pragma once

#include <cstdint>
#include <string_view>

namespace nncc {

enum class System : uint8_t { Glibc, Musl, Android, MacOs, Ios, IosSimulator, MinGw, Msvc };
enum class ObjectFormat : uint8_t { Elf, MachO, Coff };

/// What the systems of one maker share.
struct SystemFamily {
  /// In the names of the runtime's bitcode.
  std::string_view name;
  ObjectFormat format;
  std::string_view shared_library_suffix;
  /// What the C compiler puts before each symbol.
  std::string_view symbol_prefix;
  /// LLVM calls a library to probe large stack frames.
  bool needs_helpers = false;
};

struct SystemFacts {
  System system;
  SystemFamily family;
  /// True in CMake where a library for it can be linked.
  std::string_view cmake_condition;
  /// What a linker needs after the static library, with a space before each flag.
  std::string_view link_flags;
  /// As Apple's tools have it.
  std::string_view apple_name;
  /// Programs for it are mostly built on macOS or Windows, whose files' names have no case.
  bool ignores_case = true;
};

const SystemFacts& facts_of(System system);

}  // namespace nncc
