#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace nncc {

enum class Architecture : uint8_t { X86_64, AArch64, Armv7 };
enum class System : uint8_t { Glibc, Musl, Android, MacOs, Ios, IosSimulator, MinGw, Msvc };
enum class ObjectFormat : uint8_t { Elf, MachO, Coff };

/// What a triple stands for.
struct Platform {
  Architecture architecture = Architecture::X86_64;
  System system = System::Glibc;
  /// The oldest release to run on, such as "13.0". Only Apple's systems have one.
  std::string version;
  std::string triple;

  /// Throws a UsageError for a triple that nncc does not support.
  static Platform parse(const std::string& triple);
  static Platform of(Architecture architecture, System system = System::Glibc,
                     std::string version = {});

  /// "x86_64", "aarch64" or "armv7".
  std::string_view architecture_name() const;
  /// As Apple's tools have them: "arm64" or "x86_64", and "macos" or "ios".
  std::string_view apple_architecture_name() const;
  std::string_view apple_system_name() const { return system == System::MacOs ? "macos" : "ios"; }
  bool is_x86() const { return architecture == Architecture::X86_64; }
  /// With glibc or musl, as opposed to Android.
  bool is_plain_linux() const { return system == System::Glibc || system == System::Musl; }
  int64_t word_bytes() const { return architecture == Architecture::Armv7 ? 4 : 8; }
  ObjectFormat format() const;
  /// Platforms that share it share the runtime's bitcode: "aarch64-linux", "x86_64-apple".
  std::string abi() const;
  /// The triple that code is generated for.
  std::string llvm_triple() const;
  /// The CPU that every machine of the architecture can stand in for.
  std::string_view baseline_cpu() const;
  std::string_view default_cpu() const;
};

struct SupportedPlatform {
  Architecture architecture;
  System system;
  /// As users would type it.
  std::string_view triple;
  std::string_view purpose;
};

std::span<const SupportedPlatform> supported_platforms();

Architecture host_architecture();

/// Yocto, Fedora and others say "gnueabi" whether or not they pass floats in VFP registers.
bool leaves_float_convention_open(std::string_view canonical_triple);

/// What a linker needs after the static library, with a space before each flag.
std::string_view link_flags(const Platform& platform);

}  // namespace nncc
