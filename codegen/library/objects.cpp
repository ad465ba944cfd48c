#include "codegen/library/objects.h"

#include <llvm/IR/Module.h>
#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Path.h>

#include <fstream>

#include "codegen/freestanding.h"
#include "codegen/kernels/routine_module.h"
#include "codegen/library/description.h"
#include "codegen/library/names.h"
#include "codegen/llvm_backend.h"
#include "codegen/llvm_errors.h"
#include "compiler/support/text.h"

namespace nncc {
namespace {

/// Cached objects know no library's name.
std::string with_library_symbols(const std::string& object, const std::string& name,
                                 int64_t routine, int64_t phases) {
  llvm::objcopy::ConfigManager config;
  std::vector<std::string> symbols(phases);
  for (int64_t phase = 0; phase < phases; ++phase) {
    config.Common.SymbolsToRename[phase_symbol(phase)] = symbols[phase] =
        kernel_symbol(name, routine, phase);
  }
  const auto binary = or_bug(llvm::object::createBinary(llvm::MemoryBufferRef(object, "kernel")));
  std::string renamed;
  llvm::raw_string_ostream stream(renamed);
  or_bug(llvm::objcopy::executeObjcopyOnBinary(config, *binary, stream));
  return renamed;
}

int64_t file_offset_of_weights(const Path& path) {
  const auto owner = or_bug(llvm::object::ObjectFile::createObjectFile(path.string()));
  const llvm::object::ObjectFile& object = *owner.getBinary();
  for (const llvm::object::SymbolRef& symbol : object.symbols()) {
    if (or_bug(symbol.getName()) != llvm::StringRef(kWeightsSymbol)) continue;
    const llvm::object::SectionRef section = *or_bug(symbol.getSection());
    const int64_t section_start = or_bug(section.getContents()).data() - object.getData().data();
    return section_start + static_cast<int64_t>(or_bug(symbol.getAddress()) - section.getAddress());
  }
  bug("the object has no weights");
}

/// Overwrites the zeros in the object, so that only one layer's packed weights are in memory at a
/// time.
void fill_in_weights(const ScheduledProgram& scheduled, const Path& path) {
  const int64_t start = file_offset_of_weights(path);
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (const WeightBlock& block : scheduled.weights) {
    const std::string packed = block.pack ? block.pack(block.source) : std::string();
    const std::string_view bytes = block.pack ? packed : block.source.bytes();
    ensure(std::ssize(bytes) == block.bytes, "packed weights do not have their planned size");
    file.seekp(start + block.offset).write(bytes.data(), block.bytes);
  }
  require(file.flush().good(), "cannot write {}: {}", in_quotes(path.string()),
          std::strerror(errno));
}

}  // namespace

std::vector<Path> write_routine_objects(std::span<const Routine> routines,
                                        std::span<const std::string> objects,
                                        const std::string& name, const Path& folder) {
  std::vector<Path> paths;
  for (int64_t i = 0; i < std::ssize(routines); ++i) {
    paths.push_back(folder / fmt::format("{}_kernel{}.o", name, i));
    write_file(paths.back(),
               with_library_symbols(objects[i], name, i, std::ssize(routines[i].plan.phases)));
  }
  return paths;
}

std::vector<Path> write_objects(const ScheduledProgram& scheduled,
                                std::span<const std::string> routine_objects,
                                const std::string& name, const Path& folder) {
  std::vector<Path> paths = {folder / (name + ".o"), folder / (name + "_runtime.o")};
  write_file(paths[1], freestanding_object("runtime", scheduled.target, name));

  llvm::LLVMContext context;
  llvm::Module module(name, context);
  const Backend backend(scheduled.target, Backend::Level::Baseline);
  backend.retarget(module);
  add_description(module, scheduled, name);
  backend.write_object(module, paths[0]);
  fill_in_weights(scheduled, paths[0]);

  std::ranges::move(write_routine_objects(scheduled.routines, routine_objects, name, folder),
                    std::back_inserter(paths));
  return paths;
}

void write_archive(const Path& archive, std::span<const Path> members) {
  std::vector<llvm::NewArchiveMember> entries;
  for (const Path& path : members) {
    llvm::NewArchiveMember& entry =
        entries.emplace_back(or_bug(llvm::NewArchiveMember::getFile(path.string(), true)));
    entry.MemberName = llvm::sys::path::filename(entry.MemberName);
  }
  write_through_stream(archive, [&](llvm::raw_pwrite_stream& stream) {
    or_bug(llvm::writeArchiveToStream(stream, entries, llvm::SymtabWritingMode::NormalSymtab,
                                      llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                      /*Thin=*/false));
  });
}

}  // namespace nncc
