#pragma once

#include <string>
#include <string_view>

#include "codegen/kernels/cache.h"
#include "codegen/library/names.h"
#include "codegen/llvm/backend.h"

namespace nncc {

/// One of the sources that nncc carries as bitcode, such as "runtime".
std::unique_ptr<llvm::Module> freestanding_module(std::string_view part, const Target& target,
                                                  llvm::LLVMContext& context);

/// Its object code, for the baseline of the target's architecture. The model's symbols get the name
/// of `library`.
const std::string& freestanding_object(std::string_view part, const Target& target,
                                       const CacheOptions& cache,
                                       std::string_view library = kPlaceholderName);

}  // namespace nncc
