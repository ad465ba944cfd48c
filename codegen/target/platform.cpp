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
    {X86_64, Glibc, "x86_64-linux-gnu", "Linux PCs and servers", "x86_64-unknown-linux-gnu",
     "x86-64-v3", "x86_64-linux-gnu-gcc"},
    {X86_64, Musl, "x86_64-linux-musl", "Alpine Linux", "x86_64-unknown-linux-musl", "x86-64-v3",
     "cc"},
    {AArch64, Glibc, "aarch64-linux-gnu", "64-bit Raspberry Pi OS, Jetson, Arm servers",
     "aarch64-unknown-linux-gnu", "generic", "aarch64-linux-gnu-gcc"},
    {AArch64, Musl, "aarch64-linux-musl", "Alpine Linux and OpenWrt on 64-bit Arm",
     "aarch64-unknown-linux-musl", "generic", "cc"},
    {Armv7, Glibc, "armv7-linux-gnueabihf", "32-bit Raspberry Pi OS, BeagleBone",
     "armv7-unknown-linux-gnueabihf", "generic", "arm-linux-gnueabihf-gcc"},
    {Armv7, Musl, "armv7-linux-musleabihf", "Alpine Linux and OpenWrt on 32-bit Arm",
     "armv7-unknown-linux-musleabihf", "generic", "cc"},
    {Armv7, Glibc, "arm-poky-linux-gnueabi", "Yocto and others, with hard floats or softfp",
     "armv7-unknown-linux-gnueabihf", "generic", "arm-linux-gnueabihf-gcc"},
    {AArch64, Android, "aarch64-linux-android", "Android arm64-v8a",
     "aarch64-unknown-linux-android", "generic"},
    {Armv7, Android, "armv7-linux-androideabi", "Android armeabi-v7a",
     "armv7-unknown-linux-androideabi", "generic"},
    // Android promises no more than SSE4.2.
    {X86_64, Android, "x86_64-linux-android", "Android x86_64: emulators and Chromebooks",
     "x86_64-unknown-linux-android", "x86-64-v2"},
    {AArch64, Ios, "arm64-apple-ios", "iPhone and iPad", "arm64-apple-ios{}", "apple-a10", "",
     "12.0"},
    {AArch64, IosSimulator, "arm64-apple-ios-simulator", "The iOS simulator on Apple silicon",
     "arm64-apple-ios{}-simulator", "apple-m1", "", "14.0"},
    {X86_64, IosSimulator, "x86_64-apple-ios-simulator", "The iOS simulator on Intel Macs",
     "x86_64-apple-ios{}-simulator", "x86-64-v3", "", "13.0"},
    {AArch64, MacOs, "arm64-apple-macos", "Macs with Apple silicon", "arm64-apple-macosx{}",
     "apple-m1", "cc", "11.0"},
    {X86_64, MacOs, "x86_64-apple-macos", "Intel Macs", "x86_64-apple-macosx{}", "x86-64-v3", "cc",
     "10.14"},
    {X86_64, Msvc, "x86_64-windows-msvc", "Windows with Visual Studio or clang-cl",
     "x86_64-pc-windows-msvc", "x86-64-v3", "cl"},
    {X86_64, MinGw, "x86_64-windows-gnu", "Windows with MinGW", "x86_64-w64-windows-gnu",
     "x86-64-v3", "x86_64-w64-mingw32-gcc"},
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

/// As Apple's own tools do, this raises a version to the first that has the architecture.
std::string version_of(const llvm::Triple& triple, const SupportedPlatform& row) {
  llvm::VersionTuple oldest;
  ensure(!oldest.tryParse(row.oldest_version), "a platform has no oldest version");
  llvm::VersionTuple version = triple.getOSVersion();
  if (triple.getOS() == llvm::Triple::Darwin) triple.getMacOSXVersion(version);
  version = std::max(version, oldest);
  return fmt::format("{}.{}", version.getMajor(), version.getMinor().value_or(0));
}

}  // namespace

std::span<const SupportedPlatform> supported_platforms() { return kPlatforms; }

Architecture host_architecture() {
  const std::optional<Architecture> own =
      architecture_of(llvm::Triple(llvm::sys::getProcessTriple()));
  if (!own) bug("nncc runs on an architecture that it does not know");
  return *own;
}

bool leaves_float_convention_open(std::string_view canonical_triple) {
  return canonical_triple.ends_with("gnueabi") || canonical_triple.ends_with("musleabi");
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
        of(row.architecture, row.system, parsed.isOSDarwin() ? version_of(parsed, row) : "");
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
  platform.triple = fmt::format(fmt::runtime(platform.facts().canonical_triple), platform.version);
  return platform;
}

const SupportedPlatform& Platform::facts() const {
  const auto* row = std::ranges::find_if(kPlatforms, [&](const SupportedPlatform& each) {
    return each.architecture == architecture && each.system == system;
  });
  ensure(row != std::end(kPlatforms), "a platform has no row");
  return *row;
}

std::string Platform::abi() const {
  return fmt::format("{}-{}", architecture_name(), system_facts().family.name);
}

std::string Platform::llvm_triple() const {
  // The two have one calling convention and object format. For MSVC, LLVM would also refer to
  // _fltused, and give each constant a global symbol.
  return system == Msvc ? of(architecture, MinGw).triple : triple;
}

}  // namespace nncc
