#include "codegen/instructions/assembler.h"

#include <algorithm>

#include "support/overloaded.h"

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

Assembler::Size Assembler::size_of(const Formula& formula) {
  const std::string text = formula.to_string();
  if (const auto known = sizes_.find(text); known != sizes_.end()) return known->second;
  const Overloaded compute{
      [&](int64_t constant) {
        require(word_bytes_ == 8 || (constant >= INT32_MIN && constant <= INT32_MAX),
                "a size is too large for a 32-bit program");
        // Nothing else writes these slots, so once is enough.
        const Size size{new_slot(), 0};
        add_to(size.block, {kSet, size.slot, constant});
        return size;
      },
      [&](const Symbol& symbol) {
        return Size{symbol_slots_.at(symbol.name), block_of(symbol.name)};
      },
      [&](const Formula::Parts& parts) {
        constexpr runtime::Opcode kOpcodes[] = {kAdd, kMultiply, kDivide, kMin, kMax};
        const Size left = size_of(parts.left);
        const Size right = size_of(parts.right);
        const Size size{new_slot(), std::max(left.block, right.block)};
        add_to(size.block,
               {kOpcodes[static_cast<size_t>(parts.operation)], size.slot, left.slot, right.slot});
        return size;
      }};
  return sizes_[text] = std::visit(compute, formula.outermost());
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
