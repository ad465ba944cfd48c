#include "codegen/llvm/freestanding.h"

#include <llvm/IR/Module.h>

namespace nncc {

std::unique_ptr<llvm::Module> Freestanding::module_for(const Platform& platform,
                                                       llvm::LLVMContext& context) const {
  return parse_bitcode(files(fmt::format("{}-{}.bc", part, platform.abi())), context);
}

}  // namespace nncc
