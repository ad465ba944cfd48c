#pragma once

#include <map>
#include <string>
#include <vector>

#include "codegen/scheduled_program.h"

namespace nncc {

/// A runtime::Instruction, before it has an address for its message.
struct Instruction {
  runtime::Opcode opcode{};
  int64_t target = 0;
  int64_t left = 0;
  int64_t right = 0;
  std::string message;
};

/// A program as the runtime follows it. See runtime::Variant.
struct Instructions {
  std::vector<Instruction> list;
  int64_t end_of_reset = 0;
  int64_t end_of_sizing = 0;
  /// By kernel, and then by runtime::OperandSlot.
  std::vector<std::vector<runtime::Address>> operands;
  /// Where the table of sizes has each symbol.
  std::map<std::string, int64_t> symbol_slots;
  int64_t base_count = 0;
  int64_t size_count = 0;
};

Instructions make_instructions(const ScheduledProgram& scheduled);

/// What a library of this program alone needs.
int64_t workspace_bytes_of(const ScheduledProgram& scheduled, int64_t threads);

}  // namespace nncc
