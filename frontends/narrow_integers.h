#pragma once

#include <optional>
#include <string_view>

#include "compiler/types/tensor.h"

namespace nncc {

/// An integer type of less than a byte. nncc holds each one in a byte of its own.
struct NarrowInteger {
  int64_t bits = 4;
  int64_t lowest = 0;

  int64_t highest() const { return lowest + (int64_t{1} << bits) - 1; }
};

/// Such as "int4" or "uint2".
std::optional<NarrowInteger> narrow_integer_named(std::string_view type_name);

/// `count` bytes, from `packed` ones that have the first in their lowest bits.
std::string unpack_integers(std::string_view packed, int64_t count, const NarrowInteger& type);

}  // namespace nncc
