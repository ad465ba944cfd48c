#pragma once

#include <optional>
#include <tuple>

#include "codegen/instructions.h"

namespace nncc {

/// Collects instructions in blocks, each of which can still grow at its end. So a formula is
/// computed once, right after the last of its symbols is set, and what does not change within a
/// loop is computed before it. Constants go to the first block, which runs only at a reset.
class Assembler {
 public:
  /// The table of sizes starts with `reserved_slots` that are not the assembler's to give out.
  Assembler(int64_t reserved_slots, int64_t word_bytes)
      : slot_count_(reserved_slots), word_bytes_(word_bytes), blocks_(1) {}

  int64_t new_block();
  int64_t current_block() const { return std::ssize(blocks_) - 1; }
  void add_to(int64_t block, Instruction instruction);
  void add(Instruction instruction) { add_to(current_block(), std::move(instruction)); }
  void copy(int64_t from, int64_t to) { add({runtime::kMax, to, from, from}); }

  int64_t new_slot() { return slot_count_++; }
  int64_t slot_count() const { return slot_count_; }
  int64_t slot_of(const Formula& formula);

  /// Says that `slot` has been set. The symbol gets a block of its own, where its formulas will go.
  void define(const std::string& symbol, int64_t slot);
  const std::map<std::string, int64_t>& symbol_slots() const { return symbol_slots_; }
  int64_t block_of(const std::string& symbol) const { return symbol_blocks_.at(symbol); }

  /// These two nest, and each lasts until its `end`.
  void begin_unless_zero(const Formula& count);
  void begin_loop(const std::string& iteration, const Formula& count);
  /// Jumps behind the innermost of them.
  void leave_if_zero(const Formula& value);
  void end();
  bool is_nested() const { return !open_.empty(); }

  /// All blocks in a row, and where one of them starts in that.
  std::vector<Instruction> assemble() const;
  int64_t start_of(int64_t block) const;

 private:
  /// A slot of the table of sizes, and the block after which it is set.
  struct Size {
    int64_t slot = 0;
    int64_t block = 0;
  };

  /// A loop or a condition that has not ended yet.
  struct Open {
    /// The block and the index of each jump to its end.
    std::vector<std::pair<int64_t, int64_t>> exits;
    /// Of a loop: its counter, and the block of its test.
    std::optional<Size> counter;
  };

  struct SizeCode;

  void leave_unless_less(int64_t left, int64_t right);

  int64_t slot_count_;
  int64_t word_bytes_;
  /// Here the target of a jump is a block.
  std::vector<std::vector<Instruction>> blocks_;
  std::map<std::string, int64_t> symbol_slots_;
  std::map<std::string, int64_t> symbol_blocks_;
  /// By the opcode, the operands and the block of the instruction that sets each.
  std::map<std::tuple<runtime::Opcode, int64_t, int64_t, int64_t>, Size> sizes_;
  std::vector<Open> open_;
};

}  // namespace nncc
