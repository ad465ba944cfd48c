#include "packaging/freestanding_object.h"

#include <llvm/IR/Module.h>

#include "packaging/symbols.h"

namespace nncc {
namespace {

void name_symbols(llvm::Module& module, std::string_view part, std::string_view library) {
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (object.getName().starts_with(kPlaceholderName)) {
      object.setName(std::string(library) + object.getName().substr(kPlaceholderName.size()).str());
    } else if (part == "helpers" && object.hasExternalLinkage() && !object.isDeclaration()) {
      object.setVisibility(llvm::GlobalValue::HiddenVisibility);
    } else if (object.hasLinkOnceLinkage()) {
      // Inline functions would otherwise be shared with libraries from other versions of nncc.
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

}  // namespace

const std::string& freestanding_object(const Freestanding& source, const Target& target,
                                       const CacheOptions& cache, std::string_view library) {
  static std::map<std::string, std::string> objects;
  const std::string key =
      KernelCache::key_of(fmt::format("{} {} {}", source.part, target.triple, library));
  std::string& object = objects[key];
  KernelCache on_disk(cache);
  if (object.empty()) object = on_disk.find(key).value_or("");
  if (!object.empty()) return object;
  llvm::LLVMContext context;
  const auto module = source.module_for(target, context);
  name_symbols(*module, source.part, library);
  const Backend backend(target, Backend::Level::Baseline);
  backend.retarget(*module);
  object = with_library_symbols(backend.emit_object(*module), target, library);
  on_disk.store(key, object);
  return object;
}

}  // namespace nncc
