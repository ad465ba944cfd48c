#include "packaging/objects.h"

#include <llvm/IR/Module.h>

#include "codegen/kernels/phases.h"
#include "packaging/description.h"
#include "packaging/freestanding_object.h"
#include "packaging/names.h"
#include "packaging/symbols.h"
#include "packaging/weights.h"
#include "runtime/embedded.h"

namespace nncc {
namespace {

void write_description(const Library& library, const Path& path) {
  llvm::LLVMContext context;
  llvm::Module module(library.name, context);
  const Backend backend(library.target(), Backend::Level::Baseline);
  // Once for the size of a pointer, and once for what is added.
  backend.retarget(module);
  add_description(module, library);
  backend.retarget(module);
  write_file(path,
             with_library_symbols(backend.emit_object(module), library.target(), library.name));
}

}  // namespace

std::vector<Path> write_routine_objects(std::span<const Routine> routines,
                                        std::span<const std::string> objects, const Target& target,
                                        const std::string& name, int64_t first_number,
                                        const Path& folder) {
  std::vector<Path> paths;
  for (int64_t i = 0; i < std::ssize(routines); ++i) {
    std::map<std::string, std::string> renamed;
    for (int64_t phase = 0; phase < std::ssize(routines[i].plan.phases); ++phase)
      renamed[phase_symbol(phase)] = kernel_symbol(name, first_number + i, phase);
    paths.push_back(folder / fmt::format("{}_kernel{}.o", name, first_number + i));
    write_file(paths.back(), with_library_symbols(objects[i], target, name, renamed));
  }
  return paths;
}

std::vector<Path> write_objects(const Library& library, const Path& folder) {
  const std::string& name = library.name;
  const Target& target = library.target();
  std::vector<Path> paths;
  const auto add = [&](std::string_view part) {
    return paths.emplace_back(folder / fmt::format("{}_{}.o", name, part));
  };
  write_description(library, add("tables"));
  write_file(add("runtime"),
             freestanding_object({runtime_file, "runtime"}, target, library.cache(), name));
  if (target.architecture_facts().needs_helpers || target.system_facts().family.needs_helpers)
    write_file(add("helpers"),
               freestanding_object({runtime_file, "helpers"}, target, library.cache(), name));
  int64_t routines = 0;
  for (const auto& [scheduled, objects, cache] : library.variants) {
    ensure(std::ranges::equal(scheduled.weights, library.first().weights, {}, &WeightBlock::offset,
                              &WeightBlock::offset),
           "the variants of a library lay out their weights differently");
    std::ranges::move(
        write_routine_objects(scheduled.routines, objects, target, name, routines, folder),
        std::back_inserter(paths));
    routines += std::ssize(objects);
  }
  if (!library.has_external_weights()) write_weights_object(library, add("weights"));
  return paths;
}

}  // namespace nncc
