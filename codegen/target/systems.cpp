#include "codegen/target/systems.h"

#include <algorithm>

#include "support/error.h"

namespace nncc {
namespace {

constexpr SystemFamily kLinux = {"linux", ObjectFormat::Elf, ".so", ""};
constexpr SystemFamily kApple = {"apple", ObjectFormat::MachO, ".dylib", "_"};
constexpr SystemFamily kWindows = {"windows", ObjectFormat::Coff, ".dll", "", true};

constexpr std::string_view kIsLinux = R"(CMAKE_SYSTEM_NAME STREQUAL "Linux")";

constexpr SystemFacts kSystems[] = {
    {System::Glibc, kLinux, kIsLinux, " -lm -pthread", "", false},
    {System::Musl, kLinux, kIsLinux, " -lm -pthread", "", false},
    {System::Android, kLinux, "ANDROID"},
    {System::MacOs, kApple, "APPLE", "", "macos"},
    {System::Ios, kApple, "APPLE", "", "ios"},
    {System::IosSimulator, kApple, "APPLE", "", "ios"},
    {System::MinGw, kWindows, "WIN32"},
    {System::Msvc, kWindows, "WIN32"},
};

}  // namespace

const SystemFacts& facts_of(System system) {
  const auto* row = std::ranges::find(kSystems, system, &SystemFacts::system);
  ensure(row != std::end(kSystems), "a system has no row");
  return *row;
}

}  // namespace nncc
