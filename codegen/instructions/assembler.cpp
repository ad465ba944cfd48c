#include "codegen/instructions/assembler.h"

#include <algorithm>

#include "compiler/types/lower_formula.h"

namespace nncc {

using enum runtime::Opcode;

int64_t Assembler::new_block() {
  blocks_.emplace_back();
  return current_block();
}

void Assembler::add_to(int64_t block, Instruction instruction) {
  blocks_[block].push_back(std::move(instruction));
}

void Assembler::define(const std::string& symbol, int64_t slot) {
  symbol_slots_[symbol] = slot;
  symbol_blocks_[symbol] = new_block();
  new_block();
}

/// Each constant and each operation on two slots gets one instruction, however often it is needed.
struct Assembler::SizeCode {
  Assembler& assembler;

  Size constant(int64_t value) const {
    require(assembler.word_bytes_ == 8 || (value >= INT32_MIN && value <= INT32_MAX),
            "a size is too large for a 32-bit program");
    // Nothing else writes these slots, so once is enough.
    return computed(kSet, value, 0, 0);
  }
  Size symbol(const Symbol& symbol) const {
    return {assembler.symbol_slots_.at(symbol.name), assembler.block_of(symbol.name)};
  }
  Size apply(Formula::Operation operation, const Size& left, const Size& right) const {
    constexpr runtime::Opcode kOpcodes[] = {kAdd, kMultiply, kDivide, kMin, kMax};
    return computed(kOpcodes[static_cast<size_t>(operation)], left.slot, right.slot,
                    std::max(left.block, right.block));
  }
  Size computed(runtime::Opcode opcode, int64_t left, int64_t right, int64_t block) const {
    const auto [entry, is_new] = assembler.sizes_.try_emplace({opcode, left, right, block});
    if (is_new) {
      entry->second = {assembler.new_slot(), block};
      assembler.add_to(block, {opcode, entry->second.slot, left, right});
    }
    return entry->second;
  }
};

int64_t Assembler::slot_of(const Formula& formula) {
  SizeCode code{*this};
  return lower_formula(formula, code).slot;
}

void Assembler::leave_unless_less(int64_t left, int64_t right) {
  open_.back().exits.emplace_back(current_block(), std::ssize(blocks_.back()));
  add({kJumpUnless, 0, left, right});
}

void Assembler::leave_if_zero(const Formula& value) {
  const int64_t zero = slot_of(0);
  leave_unless_less(zero, slot_of(value));
}

void Assembler::begin_unless_zero(const Formula& count) {
  open_.emplace_back();
  leave_if_zero(count);
}

void Assembler::begin_loop(const std::string& iteration, const Formula& count) {
  const int64_t counter = new_slot();
  add({kSet, counter, 0});
  open_.push_back({.counter = Size{counter, new_block()}});
  leave_unless_less(counter, slot_of(count));
  define(iteration, counter);
}

void Assembler::end() {
  if (const std::optional<Size> counter = open_.back().counter) {
    add({kAdd, counter->slot, counter->slot, slot_of(1)});
    add({kJumpUnless, counter->block, slot_of(0), slot_of(0)});
  }
  const int64_t after = new_block();
  for (const auto& [block, index] : open_.back().exits) blocks_[block][index].target = after;
  open_.pop_back();
}

int64_t Assembler::start_of(int64_t block) const {
  int64_t start = 0;
  for (const auto& earlier : std::span(blocks_).first(block)) start += std::ssize(earlier);
  return start;
}

std::vector<Instruction> Assembler::assemble() const {
  std::vector<Instruction> list;
  for (const auto& block : blocks_) list.insert(list.end(), block.begin(), block.end());
  for (Instruction& instruction : list) {
    if (instruction.opcode == kJumpUnless) instruction.target = start_of(instruction.target);
  }
  return list;
}

}  // namespace nncc
