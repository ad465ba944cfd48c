#include "devices/link.h"

#include <llvm/Object/ELFObjectFile.h>

#include "codegen/llvm/errors.h"
#include "codegen/llvm/linker.h"
#include "devices/embedded.h"
#include "packaging/freestanding_object.h"
#include "packaging/objects.h"
#include "runtime/embedded.h"

namespace nncc {
namespace {

constexpr Freestanding kHelpers = {runtime_file, "helpers"};
constexpr Freestanding kLibc = {runner_file, "libc"};
constexpr Freestanding kMemory = {runner_file, "memory"};
constexpr Freestanding kModelRunner = {runner_file, "model_runner"};
constexpr Freestanding kTrialRunner = {runner_file, "trial_runner"};

Path link(const Path& output, const std::vector<Path>& objects,
          std::initializer_list<Freestanding> sources, const Target& target,
          const CacheOptions& cache, std::initializer_list<std::string_view> flags = {}) {
  std::vector<std::string> words = {"-static", "-o", output};
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), objects.begin(), objects.end());
  for (const Freestanding& source : sources) {
    words.push_back(output.parent_path() / fmt::format("{}.o", source.part));
    write_file(words.back(), freestanding_object(source, target, cache));
  }
  run_linker(ObjectFormat::Elf, words);
  return output;
}

/// The loaded sections, each at its address.
std::string flatten(const llvm::object::ObjectFile& file) {
  std::string image;
  for (const llvm::object::ELFSectionRef section : file.sections()) {
    if ((section.getFlags() & llvm::ELF::SHF_ALLOC) == 0) continue;
    ensure(section.getType() != llvm::ELF::SHT_RELA && section.getType() != llvm::ELF::SHT_REL,
           "a kernel holds an absolute address");
    const llvm::StringRef contents = or_bug(section.getContents());
    image.resize(std::max<size_t>(image.size(), section.getAddress() + contents.size()));
    image.replace(section.getAddress(), contents.size(), contents);
  }
  return image;
}

}  // namespace

Path link_model_runner(const Library& library, const Path& folder) {
  return link(folder / "runner", write_objects(library, folder), {kModelRunner, kLibc, kMemory},
              library.target(), library.cache());
}

Path link_trial_runner(const Target& target, const CacheOptions& cache, const Path& folder) {
  return link(folder / "runner", {}, {kTrialRunner, kLibc, kMemory, kHelpers}, target, cache);
}

std::vector<RoutineCode> link_routines(std::span<const Routine> routines,
                                       std::span<const std::string> objects, const Target& target) {
  if (routines.empty()) return {};
  const TemporaryDirectory folder;
  const std::string name(kPlaceholderName);
  const Path linked = link(folder / "image",
                           write_routine_objects(routines, objects, target, name, 0, folder.path()),
                           {kMemory, kHelpers}, target, /*cache=*/{},
                           {"--pie", "--entry=0", "-z", "max-page-size=4096"});
  const auto owner = or_bug(llvm::object::ObjectFile::createObjectFile(linked.string()));
  std::map<std::string, int64_t> addresses;
  for (const llvm::object::SymbolRef& symbol : owner.getBinary()->symbols())
    addresses[or_bug(symbol.getName()).str()] = static_cast<int64_t>(or_bug(symbol.getAddress()));

  std::vector<RoutineCode> code(routines.size(),
                                {std::make_shared<std::string>(flatten(*owner.getBinary()))});
  for (int64_t i = 0; i < std::ssize(routines); ++i) {
    for (int64_t phase = 0; phase < std::ssize(routines[i].plan.phases); ++phase)
      code[i].phases.push_back(addresses.at(kernel_symbol(name, i, phase)));
  }
  return code;
}

}  // namespace nncc
