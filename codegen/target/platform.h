#pragma once

#include <span>
#include <string>
#include <string_view>

#include "codegen/target/architectures.h"
#include "codegen/target/systems.h"

namespace nncc {

/// An architecture with a system that nncc supports on it.
struct SupportedPlatform {
  Architecture architecture;
  System system;
  /// As users would type it.
  std::string_view triple;
  std::string_view purpose;
  /// As LLVM spells it. The version, if the system has one, goes in place of "{}".
  std::string_view canonical_triple;
  std::string_view default_cpu;
  /// The C compiler that links for it from Debian; empty where none is called by hand.
  std::string_view compiler;
  /// The first release that has the platform and all that the runtime calls.
  std::string_view oldest_version;
};

std::span<const SupportedPlatform> supported_platforms();

/// What a triple stands for.
struct Platform {
  Architecture architecture = Architecture::X86_64;
  System system = System::Glibc;
  /// The oldest release to run on, such as "13.0". Only Apple's systems have one.
  std::string version;
  std::string triple;

  /// Throws a UserError for a triple that nncc does not support.
  static Platform parse(const std::string& triple);
  static Platform of(Architecture architecture, System system = System::Glibc,
                     std::string version = {});

  const SupportedPlatform& facts() const;
  const ArchitectureFacts& architecture_facts() const { return facts_of(architecture); }
  const SystemFacts& system_facts() const { return facts_of(system); }

  std::string_view architecture_name() const { return architecture_facts().name; }
  int64_t word_bytes() const { return architecture_facts().word_bytes; }
  ObjectFormat format() const { return system_facts().family.format; }
  /// Platforms that share it share the runtime's bitcode: "aarch64-linux", "x86_64-apple".
  std::string abi() const;
  /// The triple that code is generated for.
  std::string llvm_triple() const;
};

Architecture host_architecture();

/// Yocto, Fedora and others say "gnueabi" whether or not they pass floats in VFP registers.
bool leaves_float_convention_open(std::string_view canonical_triple);

}  // namespace nncc
