#include "packaging/symbols.h"

#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/ObjectFile.h>

#include "codegen/llvm/errors.h"

namespace nncc {

std::string mangled(std::string_view name, const Platform& platform) {
  return fmt::format("{}{}", platform.system_facts().family.symbol_prefix, name);
}

std::string with_library_symbols(const std::string& object, const Platform& platform,
                                 std::string_view library,
                                 const std::map<std::string, std::string>& renamed) {
  const auto file =
      or_bug(llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "object")));
  std::map<std::string, std::string> names;
  for (const auto& [from, to] : renamed) names[mangled(from, platform)] = mangled(to, platform);
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    const llvm::StringRef name = or_bug(symbol.getName());
    if (name.starts_with("__aeabi_") || name == "___chkstk_ms")
      names[name.str()] = fmt::format("{}_private_{}", library, name.ltrim('_').str());
  }
  if (names.empty()) return object;
  llvm::objcopy::ConfigManager config;
  for (const auto& [from, to] : names) config.Common.SymbolsToRename[from] = to;
  std::string result;
  llvm::raw_string_ostream stream(result);
  or_bug(llvm::objcopy::executeObjcopyOnBinary(config, *file, stream));
  return result;
}

std::set<std::string> undefined_symbols(std::span<const Path> objects) {
  std::set<std::string> needed;
  std::set<std::string> defined;
  for (const Path& path : objects) {
    const auto owner = or_bug(llvm::object::ObjectFile::createObjectFile(path.string()));
    for (const llvm::object::SymbolRef& symbol : owner.getBinary()->symbols()) {
      const uint32_t flags = or_bug(symbol.getFlags());
      if ((flags & llvm::object::SymbolRef::SF_Global) == 0) continue;
      ((flags & llvm::object::SymbolRef::SF_Undefined) != 0 ? needed : defined)
          .insert(or_bug(symbol.getName()).str());
    }
  }
  std::erase_if(needed, [&](const std::string& name) { return defined.contains(name); });
  return needed;
}

}  // namespace nncc
