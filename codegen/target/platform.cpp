#include "codegen/target/platform.h"

#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <optional>

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

using enum Architecture;
using enum System;

constexpr SupportedPlatform kPlatforms[] = {
    {X86_64, Glibc, "x86_64-linux-gnu", "Linux PCs and servers"},
    {X86_64, Musl, "x86_64-linux-musl", "Alpine Linux"},
    {AArch64, Glibc, "aarch64-linux-gnu", "64-bit Raspberry Pi OS, Jetson, Arm servers"},
    {AArch64, Musl, "aarch64-linux-musl", "Alpine Linux and OpenWrt on 64-bit Arm"},
    {Armv7, Glibc, "armv7-linux-gnueabihf", "32-bit Raspberry Pi OS, BeagleBone"},
    {Armv7, Musl, "armv7-linux-musleabihf", "Alpine Linux and OpenWrt on 32-bit Arm"},
    {Armv7, Glibc, "arm-poky-linux-gnueabi", "Yocto and others, with hard floats or softfp"},
    {AArch64, Android, "aarch64-linux-android", "Android arm64-v8a"},
    {Armv7, Android, "armv7-linux-androideabi", "Android armeabi-v7a"},
    {X86_64, Android, "x86_64-linux-android", "Android x86_64: emulators and Chromebooks"},
    {AArch64, Ios, "arm64-apple-ios", "iPhone and iPad"},
    {AArch64, IosSimulator, "arm64-apple-ios-simulator", "The iOS simulator on Apple silicon"},
    {X86_64, IosSimulator, "x86_64-apple-ios-simulator", "The iOS simulator on Intel Macs"},
    {AArch64, MacOs, "arm64-apple-macos", "Macs with Apple silicon"},
    {X86_64, MacOs, "x86_64-apple-macos", "Intel Macs"},
    {X86_64, Msvc, "x86_64-windows-msvc", "Windows with Visual Studio or clang-cl"},
    {X86_64, MinGw, "x86_64-windows-gnu", "Windows with MinGW"},
};

std::optional<Architecture> architecture_of(const llvm::Triple& triple) {
  if (triple.getArch() == llvm::Triple::x86_64) return X86_64;
  if (triple.getArch() == llvm::Triple::aarch64 && !triple.isArm64e()) return AArch64;
  if (triple.getArch() != llvm::Triple::arm && triple.getArch() != llvm::Triple::thumb)
    return std::nullopt;
  // GCC's toolchains say just "arm".
  const llvm::StringRef name = triple.getArchName();
  const bool is_armv7 =
      name == "arm" || (llvm::ARM::parseArchVersion(name) >= 7 &&
                        llvm::ARM::parseArchProfile(name) == llvm::ARM::ProfileKind::A);
  return is_armv7 ? std::optional(Armv7) : std::nullopt;
}

std::optional<System> system_of(const llvm::Triple& triple, Architecture architecture) {
  const llvm::Triple::EnvironmentType kind = triple.getEnvironment();
  const bool is_plain = kind == llvm::Triple::UnknownEnvironment;
  if (triple.isMacOSX() && is_plain) return MacOs;
  if (triple.getOS() == llvm::Triple::IOS) {
    if (triple.isSimulatorEnvironment() || (is_plain && architecture == X86_64))
      return IosSimulator;
    return is_plain ? std::optional(Ios) : std::nullopt;
  }
  if (triple.isWindowsMSVCEnvironment()) return Msvc;
  if (triple.isWindowsGNUEnvironment()) return MinGw;
  if (!triple.isOSLinux()) return std::nullopt;
  if (triple.isAndroid()) return Android;
  if (is_plain) return Glibc;
  using llvm::Triple;
  if (architecture != Armv7) {
    if (kind == Triple::Musl) return Musl;
    return kind == Triple::GNU ? std::optional(Glibc) : std::nullopt;
  }
  // OpenWrt's "muslgnueabi" counts as plain musl. The runtime's calls suit either width of time_t.
  if (kind == Triple::MuslEABIHF || kind == Triple::MuslEABI || kind == Triple::Musl) return Musl;
  if (kind == Triple::GNUEABIHF || kind == Triple::GNUEABI || kind == Triple::GNUEABIHFT64 ||
      kind == Triple::GNUEABIT64)
    return Glibc;
  return std::nullopt;
}

/// The first release that has the platform and all that the runtime calls.
llvm::VersionTuple oldest_version(Architecture architecture, System system) {
  if (system == MacOs)
    return architecture == AArch64 ? llvm::VersionTuple(11, 0) : llvm::VersionTuple(10, 14);
  if (system == Ios) return llvm::VersionTuple(12, 0);
  return llvm::VersionTuple(architecture == AArch64 ? 14 : 13, 0);
}

/// As Apple's own tools do, this raises a version to the first that has the architecture.
std::string version_of(const llvm::Triple& triple, Architecture architecture, System system) {
  llvm::VersionTuple version = triple.getOSVersion();
  if (triple.getOS() == llvm::Triple::Darwin) triple.getMacOSXVersion(version);
  version = std::max(version, oldest_version(architecture, system));
  return fmt::format("{}.{}", version.getMajor(), version.getMinor().value_or(0));
}

}  // namespace

std::span<const SupportedPlatform> supported_platforms() { return kPlatforms; }

Architecture host_architecture() {
  return llvm::Triple(llvm::sys::getProcessTriple()).isAArch64() ? AArch64 : X86_64;
}

bool leaves_float_convention_open(std::string_view canonical_triple) {
  return canonical_triple.ends_with("gnueabi") || canonical_triple.ends_with("musleabi");
}

std::string_view link_flags(const Platform& platform) {
  return platform.is_plain_linux() ? " -lm -pthread" : "";
}

Platform Platform::parse(const std::string& triple) {
  const llvm::Triple parsed(llvm::Triple::normalize(triple));
  const std::optional<Architecture> architecture = architecture_of(parsed);
  const std::optional<System> system = system_of(parsed, architecture.value_or(X86_64));
  // LLVM takes a word that it does not know for none at all.
  const bool has_unknown_word = parsed.getEnvironment() == llvm::Triple::UnknownEnvironment
                                    ? !parsed.getEnvironmentName().empty()
                                    : system == Msvc && !triple.ends_with("windows") &&
                                          triple.find("msvc") == std::string::npos;
  std::vector<std::string> known;
  for (const SupportedPlatform& row : kPlatforms) {
    known.emplace_back(row.triple);
    if (row.architecture != architecture || row.system != system || has_unknown_word) continue;
    Platform platform =
        of(row.architecture, row.system,
           parsed.isOSDarwin() ? version_of(parsed, row.architecture, row.system) : "");
    const llvm::StringRef environment = parsed.getEnvironmentName();
    if (platform.triple.ends_with("hf") && !environment.empty() && !environment.contains("hf"))
      platform.triple.resize(platform.triple.size() - 2);
    return platform;
  }
  if (parsed.getArch() == llvm::Triple::x86 && parsed.isAndroid()) {
    throw UsageError(
        fmt::format("the triple {} is not supported: it is for 32-bit x86", in_quotes(triple)),
        R"(in build.gradle, ndk.abiFilters "arm64-v8a", "armeabi-v7a", "x86_64")");
  }
  const std::vector<std::string> nearest = nearest_words(triple, known);
  throw UsageError(fmt::format("the triple {} is not supported", in_quotes(triple)),
                   nearest.empty()
                       ? "nncc targets"
                       : fmt::format("-mtriple={}", fmt::join(nearest, " or -mtriple=")));
}

Platform Platform::of(Architecture architecture, System system, std::string version) {
  Platform platform{architecture, system, std::move(version)};
  const std::string_view name = platform.architecture_name();
  const std::string_view apple_name = platform.apple_architecture_name();
  const bool is_armv7 = architecture == Armv7;
  switch (system) {
    case Glibc:
    case Musl:
      platform.triple = fmt::format("{}-unknown-linux-{}{}", name, system == Musl ? "musl" : "gnu",
                                    is_armv7 ? "eabihf" : "");
      break;
    case Android:
      platform.triple = fmt::format("{}-unknown-linux-android{}", name, is_armv7 ? "eabi" : "");
      break;
    case MacOs:
      platform.triple = fmt::format("{}-apple-macosx{}", apple_name, platform.version);
      break;
    case Ios:
    case IosSimulator:
      platform.triple = fmt::format("{}-apple-ios{}{}", apple_name, platform.version,
                                    system == Ios ? "" : "-simulator");
      break;
    case MinGw:
    case Msvc:
      platform.triple = system == Msvc ? "x86_64-pc-windows-msvc" : "x86_64-w64-windows-gnu";
  }
  return platform;
}

std::string_view Platform::architecture_name() const {
  if (is_x86()) return "x86_64";
  return architecture == AArch64 ? "aarch64" : "armv7";
}

std::string_view Platform::apple_architecture_name() const {
  return architecture == AArch64 ? "arm64" : architecture_name();
}

ObjectFormat Platform::format() const {
  if (system == MinGw || system == Msvc) return ObjectFormat::Coff;
  return is_plain_linux() || system == Android ? ObjectFormat::Elf : ObjectFormat::MachO;
}

std::string Platform::abi() const {
  constexpr std::string_view kSystems[] = {"linux", "apple", "windows"};
  return fmt::format("{}-{}", architecture_name(), kSystems[static_cast<size_t>(format())]);
}

std::string Platform::llvm_triple() const {
  // The two have one calling convention and object format. For MSVC, LLVM would also refer to
  // _fltused, and give each constant a global symbol.
  return system == Msvc ? of(architecture, MinGw).triple : triple;
}

std::string_view Platform::baseline_cpu() const { return is_x86() ? "x86-64" : "generic"; }

std::string_view Platform::default_cpu() const {
  // Android promises no more than SSE4.2.
  if (is_x86()) return system == Android ? "x86-64-v2" : "x86-64-v3";
  if (format() != ObjectFormat::MachO) return "generic";
  return system == Ios ? "apple-a10" : "apple-m1";
}

}  // namespace nncc
