#include "packaging/shared_library.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/COFFImportFile.h>

#include <fstream>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/linker.h"
#include "packaging/symbols.h"
#include "support/text.h"
#include "support/workers.h"

namespace nncc {
namespace {

using Words = std::vector<std::string>;

/// Empty libraries are enough to be named as needed. Before 2.34, glibc had threads apart.
Words elf_arguments(const Target& target, const Path& output, const Path& folder) {
  // Some Arm systems have pages of 64 KiB, and Android asks for 16 KiB everywhere.
  Words words = {"-shared",
                 "-soname",
                 output.filename(),
                 "--hash-style=both",
                 "--eh-frame-hdr",
                 "-z",
                 "now",
                 "-z",
                 "max-page-size=65536",
                 "-o",
                 output};
  // As Android's and Debian's own toolchains do, or an early Cortex-A53 may load from a wrong page.
  if (target.architecture == Architecture::AArch64) words.emplace_back("--fix-cortex-a53-843419");
  llvm::LLVMContext context;
  llvm::Module empty("empty", context);
  const Backend backend(target, Backend::Level::Baseline);
  backend.retarget(empty);
  backend.write_object(empty, folder / "empty.o");
  for (const std::string& name :
       target.system == System::Glibc ? Words{"libpthread.so.0", "libc.so.6"} : Words{"libc.so"}) {
    words.push_back(folder / ("stub-" + name));
    run_linker(ObjectFormat::Elf,
               {"-shared", "-soname", name, "-o", words.back(), folder / "empty.o"});
  }
  return words;
}

/// LLD names one convention in the header, and glibc loads no library that names the other.
void name_no_float_convention(const Path& library) {
  constexpr std::streamoff kFlags = offsetof(llvm::ELF::Elf32_Ehdr, e_flags);
  const uint32_t flags = llvm::ELF::EF_ARM_EABI_VER5;
  std::fstream file(library, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(kFlags).write(reinterpret_cast<const char*>(&flags), sizeof(flags));
  require(file.flush().good(), "cannot write {}", in_quotes(library.string()));
}

Words mach_o_arguments(const Target& target, std::span<const Path> objects, const Path& output,
                       const Path& folder) {
  const std::string architecture(target.architecture_facts().apple_name);
  std::string system(target.system_facts().apple_name);
  if (target.system == System::IosSimulator) system += "-simulator";
  const Path stub = folder / "libSystem.tbd";
  write_file(stub, fmt::format(R"(--- !tapi-tbd
tbd-version: 4
targets: [{0}-{1}]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [{0}-{1}]
    symbols: [dyld_stub_binder, {2}]
...
)",
                               architecture, system, fmt::join(undefined_symbols(objects), ", ")));
  return {"-dylib",
          "-arch",
          architecture,
          "-platform_version",
          system,
          target.version,
          target.version,
          "-install_name",
          "@rpath/" + output.filename().string(),
          "-o",
          output,
          stub};
}

/// Each follows the library's name and an underscore.
Words public_functions(const Library& library) {
  Words functions = {"cpu",           "create",        "destroy",         "error",
                     "info",          "output_shapes", "reset",           "run_tensors",
                     "status_string", "state_info",    "read_state",      "write_state",
                     "cut_state",     "reorder_state", "points_to_frame", "boxes_to_frame"};
  if (library.takes_pointers()) functions.emplace_back("run");
  return functions;
}

/// The runtime imports from kernel32. What LLVM itself calls comes from the system's C library.
Words coff_arguments(const Library& library, std::span<const Path> objects, const Path& output,
                     const Path& import_library, const Path& folder) {
  Words words = {
      "/dll",    "/noentry",   "/nodefaultlib",           "/machine:x64",
      "/brepro", "/cetcompat", "/out:" + output.string(), "/implib:" + import_library.string()};
  for (const std::string& function : public_functions(library))
    words.push_back(fmt::format("/export:{}_{}", library.name, function));
  std::map<std::string, std::vector<llvm::object::COFFShortExport>> imports;
  for (const std::string& symbol : undefined_symbols(objects)) {
    llvm::StringRef name = symbol;
    const bool is_imported = name.consume_front("__imp_");
    imports[is_imported ? "kernel32.dll" : "msvcrt.dll"].emplace_back().Name = name.str();
  }
  for (const auto& [dll, functions] : imports) {
    words.push_back(folder / (dll + ".lib"));
    run_in_worker([&] {
      if (llvm::Error error = llvm::object::writeImportLibrary(
              dll, words.back(), functions, llvm::COFF::IMAGE_FILE_MACHINE_AMD64, /*MinGW=*/false))
        fail("cannot write {}: {}", in_quotes(words.back()), llvm::toString(std::move(error)));
    });
  }
  return words;
}

}  // namespace

void link_shared_library(const Library& library, std::span<const Path> objects, const Path& output,
                         const Path& import_library) {
  const Target& target = library.target();
  const Path folder = objects[0].parent_path();
  Words words;
  switch (target.format()) {
    case ObjectFormat::Elf:
      words = elf_arguments(target, output, folder);
      break;
    case ObjectFormat::MachO:
      words = mach_o_arguments(target, objects, output, folder);
      break;
    case ObjectFormat::Coff:
      words = coff_arguments(library, objects, output, import_library, folder);
  }
  words.insert(words.end(), objects.begin(), objects.end());
  run_linker(target.format(), words);
  if (leaves_float_convention_open(target.triple)) name_no_float_convention(output);
}

}  // namespace nncc
