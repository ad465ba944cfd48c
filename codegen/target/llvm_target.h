#pragma once

#include <string>

namespace llvm {
class Target;
}

namespace nncc {

const llvm::Target& find_llvm_target(const std::string& triple);

}  // namespace nncc
