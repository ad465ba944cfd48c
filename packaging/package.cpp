#include "packaging/package.h"

#include "packaging/archive.h"
#include "packaging/cmake_package.h"
#include "packaging/file_kinds.h"
#include "packaging/header.h"
#include "packaging/manifest.h"
#include "packaging/objects.h"
#include "packaging/shared_library.h"
#include "packaging/weights.h"
#include "packaging/xcframework.h"

namespace nncc {

PackageFiles name_files(std::span<const Library> libraries, Packaging packaging) {
  const std::string& name = libraries[0].name;
  const Target& target = libraries[0].target();
  const bool is_msvc = target.system == System::Msvc;
  PackageFiles files{.library = is_msvc ? name + ".lib" : "lib" + name + ".a",
                     .header = name + ".h",
                     .manifest = name + ".json",
                     .cmake_package = name + "Config.cmake"};
  if (packaging == Packaging::XcFramework) {
    files.library = name + ".xcframework";
  } else if (packaging == Packaging::Shared && target.format() == ObjectFormat::Coff) {
    files.library = name + ".dll";
    files.import_library = is_msvc ? name + ".lib" : "lib" + name + ".dll.a";
  } else if (packaging == Packaging::Shared) {
    files.library.replace_extension(target.system_facts().family.shared_library_suffix);
  }
  for (const Library& library : libraries) {
    if (!library.has_external_weights()) continue;
    const bool is_slice = packaging == Packaging::XcFramework;
    files.weights.emplace_back(name + (is_slice ? "-" + slice_name({&library, 1}) : "") +
                               ".weights");
  }
  return files;
}

std::vector<OutputFile> package_outputs(std::span<const Library> libraries, Packaging packaging,
                                        const Path& folder) {
  const std::string& name = libraries[0].name;
  const PackageFiles files = name_files(libraries, packaging);
  std::vector<OutputFile> outputs;
  const auto add = [&](const Path& file, FileKind kind) {
    outputs.push_back({folder / file, std::move(kind), "another -o or --name"});
  };
  for (const Path& weights : files.weights) add(weights, file_kinds::weights());
  add(files.header, file_kinds::header());
  add(files.manifest, file_kinds::manifest());
  add(files.cmake_package, file_kinds::cmake_package());
  if (!files.import_library.empty()) add(files.import_library, file_kinds::library(name));
  // Last, so that Make and Ninja build again if nncc is killed between the moves.
  add(files.library, packaging == Packaging::XcFramework ? file_kinds::xcframework(name)
                                                         : file_kinds::library(name));
  return outputs;
}

PackageFiles write_package(std::span<const Library> libraries, Packaging packaging,
                           const Path& folder,
                           const std::function<void(const PackageFiles&)>& before_replacing) {
  const Library& first = libraries[0];
  const PackageFiles files = name_files(libraries, packaging);
  make_directories(folder);
  // Absolute, so that no path can look like a flag to a linker.
  const TemporaryDirectory staging(std::filesystem::absolute(folder));
  switch (packaging) {
    case Packaging::Static:
      write_archive(staging / files.library, write_objects(first, staging.path()), first.target());
      break;
    case Packaging::Shared:
      link_shared_library(first, write_objects(first, staging.path()), staging / files.library,
                          staging / files.import_library);
      break;
    case Packaging::XcFramework:
      write_xcframework(libraries, staging / files.library);
  }
  for (size_t i = 0; i < files.weights.size(); ++i)
    write_weights_file(libraries[i], staging / files.weights[i]);
  write_file(staging / files.header, make_header(libraries));
  write_file(staging / files.manifest, to_json_text(make_manifest(libraries)));
  write_file(staging / files.cmake_package, make_cmake_package(first, packaging, files));
  const std::vector<OutputFile> outputs = package_outputs(libraries, packaging, folder);
  check_outputs(outputs);
  before_replacing(files);
  publish_outputs(staging, outputs);
  return files;
}

}  // namespace nncc
