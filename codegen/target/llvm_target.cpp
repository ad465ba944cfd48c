#include "codegen/target/llvm_target.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include "support/error.h"

namespace nncc {

const llvm::Target& find_llvm_target(const std::string& triple) {
  [[maybe_unused]] static const bool is_initialized = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    return true;
  }();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), error);
  if (target == nullptr) bug(error);
  return *target;
}

}  // namespace nncc
