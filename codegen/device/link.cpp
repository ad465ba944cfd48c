#include "codegen/device/link.h"

#include <lld/Common/Driver.h>

#include "codegen/freestanding.h"
#include "codegen/library/names.h"
#include "codegen/library/objects.h"
#include "codegen/workers.h"

LLD_HAS_DRIVER(elf)

namespace nncc {
namespace {

Path write_freestanding_object(std::string_view part, const Target& target, const Path& folder) {
  const Path path = folder / fmt::format("{}.o", part);
  write_file(path, freestanding_object(part, target));
  return path;
}

std::string link(const Path& program, const std::vector<Path>& objects) {
  std::vector<const char*> args = {"ld.lld", "-static",      "--threads=1", "--no-mmap-output-file",
                                   "-o",     program.c_str()};
  for (const Path& object : objects) args.push_back(object.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  if (lld::lldMain(args, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode == 0) return {};
  if (messages.find("undefined symbol") != std::string::npos) bug(messages);
  fail("cannot link the runner: {}", messages);
}

}  // namespace

Path link_runner(const ScheduledProgram& scheduled, std::span<const std::string> routine_objects,
                 const Path& folder) {
  std::vector<Path> objects =
      write_objects(scheduled, routine_objects, std::string(kPlaceholderName), folder);
  for (const char* part : {"runner", "libc"})
    objects.push_back(write_freestanding_object(part, scheduled.target, folder));
  Path program = folder / "runner";
  // LLD has global state, and may exit.
  run_in_workers(
      1, 1, [&](int64_t) { return link(program, objects); }, [](int64_t, const std::string&) {});
  return program;
}

}  // namespace nncc
