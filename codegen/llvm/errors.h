#pragma once

#include <llvm/Support/Error.h>

#include "support/error.h"

/// For calls into LLVM that no input of a user's can make fail.
namespace nncc {

template <typename T>
T or_bug(llvm::Expected<T> result) {
  if (!result) bug(llvm::toString(result.takeError()));
  return std::move(*result);
}

inline void or_bug(llvm::Error error) {
  if (error) bug(llvm::toString(std::move(error)));
}

}  // namespace nncc
