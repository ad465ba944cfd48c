#include "codegen/library/library.h"

#include "codegen/library/header.h"
#include "codegen/library/manifest.h"
#include "codegen/library/objects.h"

namespace nncc {

LibraryFiles write_library(const ScheduledProgram& scheduled,
                           std::span<const std::string> routine_objects, const std::string& name,
                           const Path& folder) {
  const LibraryFiles files{folder / ("lib" + name + ".a"), folder / (name + ".h"),
                           folder / (name + ".json")};
  make_directories(folder);
  const TemporaryDirectory staging(folder);
  write_archive(staging / files.archive.filename(),
                write_objects(scheduled, routine_objects, name, staging.path()));
  write_file(staging / files.header.filename(), make_header(scheduled, name));
  write_file(staging / files.manifest.filename(), to_json_text(make_manifest(scheduled, name)));
  staging.publish({files.archive, files.header, files.manifest});
  return files;
}

}  // namespace nncc
