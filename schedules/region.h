#pragma once

#include <compare>
#include <cstdint>

namespace nncc {

/// Memory that a kernel's code can address.
struct Region {
  enum class Base : uint8_t {
    Operand,
    Result,
    Temporary,  ///< Shared by all threads for the length of the kernel.
    Scratch,    ///< A thread's own for the length of a task.
    Source,     ///< In a pipeline, the result of the stage before. Only a window of it exists.
    Target,     ///< The same for what the next stage reads.
  };

  Base base = Base::Result;
  int64_t operand = 0;
  int64_t byte_offset = 0;

  static Region of_operand(int64_t index) { return {Base::Operand, index}; }
  static Region result() { return {Base::Result}; }
  static Region temporary(int64_t byte_offset = 0) { return {Base::Temporary, 0, byte_offset}; }
  static Region scratch(int64_t byte_offset = 0) { return {Base::Scratch, 0, byte_offset}; }
  auto operator<=>(const Region&) const = default;
};

}  // namespace nncc
