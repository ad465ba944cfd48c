#pragma once

#include "codegen/llvm/backend.h"

namespace nncc {

/// One of the sources that nncc carries as bitcode, such as `{runtime_file, "helpers"}`.
struct Freestanding {
  std::string_view (*files)(std::string_view name);
  std::string_view part;

  std::unique_ptr<llvm::Module> module_for(const Platform& platform,
                                           llvm::LLVMContext& context) const;
};

}  // namespace nncc
