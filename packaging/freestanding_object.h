#pragma once

#include <string>
#include <string_view>

#include "codegen/kernels/cache.h"
#include "codegen/llvm/freestanding.h"
#include "packaging/names.h"

namespace nncc {

/// Its object code, for the baseline of the target's architecture. The model's symbols get the name
/// of `library`.
const std::string& freestanding_object(const Freestanding& source, const Target& target,
                                       const CacheOptions& cache,
                                       std::string_view library = kPlaceholderName);

}  // namespace nncc
