#include "packaging/xcframework.h"

#include <set>

#include "packaging/archive.h"
#include "packaging/header.h"
#include "packaging/objects.h"

namespace nncc {
namespace {

std::set<std::string_view> architectures_of(std::span<const Library> libraries) {
  std::set<std::string_view> names;
  for (const Library& library : libraries)
    names.insert(library.target().architecture_facts().apple_name);
  return names;
}

bool is_simulator(const Library& library) {
  return library.target().system == System::IosSimulator;
}

void write_slice(std::span<const Library> libraries, const Path& folder) {
  const std::string& name = libraries[0].name;
  // Xcode copies all frameworks' headers into one folder, where module maps would collide.
  const Path headers = folder / "Headers" / name;
  make_directories(headers);
  write_file(headers / (name + ".h"), make_header(libraries));
  write_file(headers / "module.modulemap",
             fmt::format("module {0} {{\n  header \"{0}.h\"\n  export *\n}}\n", name));
  const TemporaryDirectory scratch(folder);
  std::vector<Path> archives;
  for (const Library& library : libraries) {
    archives.push_back(scratch / fmt::format("{}.a", archives.size()));
    write_archive(archives.back(), write_objects(library, scratch.path()), library.target());
  }
  const Path archive = folder / ("lib" + name + ".a");
  if (archives.size() == 1) return std::filesystem::rename(archives[0], archive);
  write_universal_archive(archive, archives);
}

std::string describe_slice(std::span<const Library> libraries) {
  const Library& first = libraries[0];
  return fmt::format(
      R"(    <dict>
      <key>HeadersPath</key><string>Headers</string>
      <key>LibraryIdentifier</key><string>{}</string>
      <key>LibraryPath</key><string>lib{}.a</string>
      <key>SupportedArchitectures</key><array><string>{}</string></array>
      <key>SupportedPlatform</key><string>{}</string>
{}    </dict>
)",
      slice_name(libraries), first.name,
      fmt::join(architectures_of(libraries), "</string><string>"),
      first.target().system_facts().apple_name,
      is_simulator(first) ? "      <key>SupportedPlatformVariant</key><string>simulator</string>\n"
                          : "");
}

}  // namespace

std::string slice_name(std::span<const Library> libraries) {
  return fmt::format("{}-{}{}", libraries[0].target().system_facts().apple_name,
                     fmt::join(architectures_of(libraries), "_"),
                     is_simulator(libraries[0]) ? "-simulator" : "");
}

void write_xcframework(std::span<const Library> libraries, const Path& bundle) {
  std::string slices;
  while (!libraries.empty()) {
    size_t count = 1;
    while (count < libraries.size() &&
           libraries[count].target().system == libraries[0].target().system)
      ++count;
    const std::span<const Library> slice = libraries.first(count);
    write_slice(slice, bundle / slice_name(slice));
    slices += describe_slice(slice);
    libraries = libraries.subspan(count);
  }
  write_file(bundle / "Info.plist", fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>AvailableLibraries</key>
  <array>
{}  </array>
  <key>CFBundlePackageType</key><string>XFWK</string>
  <key>XCFrameworkFormatVersion</key><string>1.0</string>
</dict>
</plist>
)",
                                                slices));
}

}  // namespace nncc
