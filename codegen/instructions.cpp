// Each formula is computed once, right after the last of its symbols is set. So what does not
// change within a loop is computed before it.

#include "codegen/instructions.h"

#include <algorithm>
#include <deque>

#include "codegen/runtime/interface.h"
#include "compiler/support/overloaded.h"
#include "compiler/support/text.h"

namespace nncc {
namespace {

using namespace runtime;
using nncc::Instruction;

static_assert(Requirement::kLeft == kLeftValue && Requirement::kRight == kRightValue);
static_assert(kBytesColumn == kMaxRank);

class InstructionWriter {
 public:
  explicit InstructionWriter(const ScheduledProgram& scheduled)
      : scheduled_(scheduled), program_(scheduled.program) {
    result_.base_count = kFirstPortBase + first_state_row();
    result_.size_count = size_slot(first_state_row() + std::ssize(program_.states), 0);
  }

  Instructions write() && {
    write_reset();
    const int64_t sizing = new_block();
    write_sizing();
    const int64_t body = new_block();
    new_block();
    auto statement = program_.statements.begin();
    for (int64_t kernel = 0; kernel <= std::ssize(program_.kernels); ++kernel) {
      for (; statement != program_.statements.end() && statement->position == kernel; ++statement)
        write_statement(*statement, scheduled_.measured[statement - program_.statements.begin()]);
      if (kernel < std::ssize(program_.kernels)) write_kernel(kernel);
    }
    write_results(body);
    // Until now, jumps have named blocks.
    Ints starts;
    for (std::vector<Instruction>& block : blocks_) {
      starts.push_back(std::ssize(result_.list));
      std::ranges::move(block, std::back_inserter(result_.list));
    }
    for (Instruction& instruction : result_.list) {
      if (instruction.opcode == kJumpUnless) instruction.target = starts[instruction.target];
    }
    result_.end_of_reset = starts[sizing];
    result_.end_of_sizing = starts[body];
    return std::move(result_);
  }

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

  int64_t first_state_row() const {
    return std::ssize(program_.inputs) + std::ssize(program_.outputs);
  }
  int64_t new_slot() { return result_.size_count++; }
  int64_t current() const { return std::ssize(blocks_) - 1; }
  void add(Instruction instruction) { blocks_.back().push_back(std::move(instruction)); }
  void copy(int64_t block, int64_t from, int64_t to) {
    blocks_[block].push_back({kMax, to, from, from});
  }

  int64_t new_block() {
    blocks_.emplace_back();
    return current();
  }

  /// Ends the current block, where the symbol's formulas will go.
  void define(const std::string& symbol, int64_t slot) {
    result_.symbol_slots[symbol] = slot;
    symbol_blocks_[symbol] = new_block();
    new_block();
  }

  Size size_of(const Formula& formula) {
    const std::string text = formula.to_string();
    if (const auto known = sizes_.find(text); known != sizes_.end()) return known->second;
    const Overloaded compute{
        [&](int64_t constant) {
          require(scheduled_.target.word_bytes() == 8 ||
                      (constant >= INT32_MIN && constant <= INT32_MAX),
                  "a size is too large for a 32-bit program");
          // Nothing else writes these slots, so once is enough.
          blocks_[0].push_back({kSet, result_.size_count, constant});
          return Size{new_slot(), 0};
        },
        [&](const Symbol& symbol) {
          return Size{result_.symbol_slots.at(symbol.name), symbol_blocks_.at(symbol.name)};
        },
        [&](const Formula::Parts& parts) {
          constexpr Opcode kOpcodes[] = {kAdd, kMultiply, kDivide, kMin, kMax};
          const Size left = size_of(parts.left);
          const Size right = size_of(parts.right);
          const Size size{new_slot(), std::max(left.block, right.block)};
          blocks_[size.block].push_back(
              {kOpcodes[static_cast<size_t>(parts.operation)], size.slot, left.slot, right.slot});
          return size;
        }};
    return sizes_[text] = std::visit(compute, formula.outermost());
  }

  int64_t slot_of(const Formula& formula) { return size_of(formula).slot; }

  void require_at_most(int64_t left, int64_t right, nncc_status status, std::string message) {
    add({kRequire, status, left, right, std::move(message)});
  }

  void write_reset() {
    new_block();
    for (int64_t i = 0; i < std::ssize(program_.states); ++i) {
      const State& state = program_.states[i];
      const auto& [address, initial] = scheduled_.states[i];
      const Shape& sizes = state.view.layout.sizes;
      for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
        add({kSet, size_slot(first_state_row() + i, axis), sizes[axis].lowest()});
      if (element_count(sizes).lowest() > 0)
        add({state.input.initial ? kRestore : kClear, address.offset, initial,
             program_.buffers[state.view.buffer].bytes});
    }
  }

  void write_sizing() {
    struct Given {
      std::string what;
      Dim size;
      int64_t slot = 0;
    };
    std::vector<Given> all;
    const auto note = [&](const std::string& tensor, const Shape& shape, int64_t row) {
      for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        if (!shape[axis].is_constant())
          all.push_back(
              {fmt::format("axis {} of {}", axis, tensor), shape[axis], size_slot(row, axis)});
      }
    };
    for (int64_t i = 0; i < std::ssize(program_.states); ++i) {
      const op::Input& input = program_.states[i].input;
      note("the state " + in_quotes(input.name), input.type.shape, first_state_row() + i);
    }
    for (const Given& given : all) {
      require_at_most(given.slot, slot_of(given.size.highest()), NNCC_ERROR_SHAPE,
                      fmt::format("{} has grown to {}, and a run takes at most {}", given.what,
                                  kLeftValue, kRightValue));
      require_at_most(slot_of(given.size.lowest()), given.slot, NNCC_ERROR_SHAPE,
                      fmt::format("{} has shrunk to {}, and a run takes at least {}", given.what,
                                  kRightValue, kLeftValue));
    }
    for (int64_t i = 0; i < std::ssize(program_.inputs); ++i)
      note("input " + in_quotes(program_.inputs[i].name), program_.inputs[i].type.shape, i);
    // The first size that is a symbol sets it, and all others are checked.
    std::erase_if(all, [&](const Given& given) {
      const std::optional<Symbol> symbol = given.size.as_symbol();
      if (!symbol || symbol_blocks_.contains(symbol->name)) return false;
      copy(current(), given.slot, result_.size_count);
      define(symbol->name, new_slot());
      return true;
    });
    for (const auto& [what, size, slot] : all) {
      const auto message = [&](char got, char wanted) {
        return fmt::format("{} is {}, and must be {} ({})", what, got, wanted,
                           size.without_ranges());
      };
      require_at_most(slot, slot_of(size), NNCC_ERROR_SHAPE, message(kLeftValue, kRightValue));
      require_at_most(slot_of(size), slot, NNCC_ERROR_SHAPE, message(kRightValue, kLeftValue));
    }
    sizing_block_ = current();
    write_output_sizes(true);
  }

  void write_output_sizes(bool is_before_run) {
    for (int64_t i = 0; i < std::ssize(program_.outputs); ++i) {
      const TensorType& type = program_.outputs[i].type;
      for (int64_t axis = 0; axis < type.rank() && !type.is_fixed(); ++axis) {
        const Dim& size = type.shape[axis];
        if (!is_before_run && !size.depends_on_data()) continue;
        copy(current(),
             slot_of(is_before_run && size.depends_on_data() ? Dim(size.highest()) : size),
             size_slot(std::ssize(program_.inputs) + i, axis));
      }
    }
  }

  void write_results(int64_t body) {
    for (int64_t i = 0; i < std::ssize(program_.outputs); ++i) {
      const Port& port = program_.outputs[i];
      if (port.type.is_fixed()) continue;
      // Nothing can write an output before all its symbols are set.
      Symbols symbols;
      collect_symbols(port.type.shape, symbols);
      int64_t block = body;
      for (const auto& [name, symbol] : symbols) block = std::max(block, symbol_blocks_.at(name));
      const Instruction check{kRequire, NNCC_ERROR_SHAPE,
                              slot_of(element_count(port.type.shape) * byte_size(port.type.dtype)),
                              size_slot(std::ssize(program_.inputs) + i, kBytesColumn),
                              fmt::format("output {} needs {} bytes, and has room for {}",
                                          in_quotes(port.name), kLeftValue, kRightValue)};
      blocks_[block].push_back(check);
    }
    write_output_sizes(false);
    for (int64_t i = 0; i < std::ssize(program_.states); ++i) {
      const State& state = program_.states[i];
      for (int64_t axis = 0; axis < std::ssize(state.next_sizes); ++axis) {
        if (!state.view.layout.sizes[axis].is_constant())
          copy(current(), slot_of(state.next_sizes[axis]), size_slot(first_state_row() + i, axis));
      }
    }
  }

  Address address_of(const Location& location) {
    if (location.offset == 0) return location.start;
    add({kPoint, result_.base_count, location.start.base, slot_of(location.offset)});
    return {result_.base_count++, location.start.offset};
  }

  void write_kernel(int64_t index) {
    const ScheduledKernel& kernel = scheduled_.kernels[index];
    const Plan& plan = scheduled_.plan_of(index);
    std::vector<Address> operands;
    for (const Location& location : kernel.locations) operands.push_back(address_of(location));
    for (const std::string& symbol : plan.symbols)
      operands.push_back({kSizesBase, result_.symbol_slots.at(symbol) * byte_size(DType::Int64)});
    result_.operands.push_back(std::move(operands));
    const Dim count = program_.kernels[index].result.layout.count();
    // Its other loops may not be empty when its result is.
    if (count.lowest() == 0) begin_unless_zero(count);
    int64_t call = kernel.first_call;
    for (const Phase& phase : plan.phases) {
      const bool is_fixed = phase.tasks.is_constant();
      add({is_fixed ? kCall : kCallSized, call++, is_fixed ? 0 : slot_of(phase.tasks)});
    }
    if (count.lowest() == 0) end();
  }

  void leave_unless_less(Open& open, int64_t left, int64_t right) {
    open.exits.emplace_back(current(), std::ssize(blocks_.back()));
    add({kJumpUnless, 0, left, right});
  }

  void begin_unless_zero(const Formula& count) {
    leave_unless_less(open_.emplace_back(), slot_of(0), slot_of(count));
  }

  void end() {
    if (const std::optional<Size> counter = open_.back().counter) {
      add({kAdd, counter->slot, counter->slot, slot_of(1)});
      add({kJumpUnless, counter->block, slot_of(0), slot_of(0)});
    }
    const int64_t after = new_block();
    for (const auto& [block, index] : open_.back().exits) blocks_[block][index].target = after;
    open_.pop_back();
  }

  void write_measure(const statement::Measure& measure, const Location& location) {
    const auto& [symbol, value, message] = measure;
    const auto [base, offset] = address_of(location);
    const int64_t width = byte_size(value.layout.dtype);
    const int64_t slot = new_slot();
    add({width == 1 ? kLoadByte : (width == 4 ? kLoadInt32 : kLoadInt64), slot, base, offset});
    std::string mirrored = message;
    std::ranges::replace(mirrored, kLeftValue, kRightValue);
    require_at_most(slot_of(symbol.lowest), slot, NNCC_ERROR_RANGE, mirrored);
    if (symbol.name.empty()) return;
    require_at_most(slot, slot_of(symbol.highest), NNCC_ERROR_RANGE, message);
    define(symbol.name, slot);
  }

  void write_requirement(const Requirement& requirement) {
    const auto& [left, right, message] = requirement;
    const bool is_about_data = left.depends_on_data() || right.depends_on_data();
    const Instruction check{kRequire, is_about_data ? NNCC_ERROR_RANGE : NNCC_ERROR_SHAPE,
                            slot_of(left), slot_of(right), message};
    blocks_[is_about_data || !open_.empty() ? current() : sizing_block_].push_back(check);
  }

  void write_statement(const Statement& statement, const Location& location) {
    std::visit(
        Overloaded{[&](const statement::Measure& measure) { write_measure(measure, location); },
                   [&](const Requirement& requirement) { write_requirement(requirement); },
                   [&](const statement::BeginIf& begin) { begin_unless_zero(begin.when); },
                   [&](const statement::BeginLoop& begin) {
                     add({kSet, result_.size_count, 0});
                     const Size counter{new_slot(), new_block()};
                     leave_unless_less(open_.emplace_back(Open{.counter = counter}), counter.slot,
                                       slot_of(begin.count));
                     define(begin.iteration.name, counter.slot);
                   },
                   [&](const statement::While& test) {
                     leave_unless_less(open_.back(), slot_of(0), slot_of(test.when));
                   },
                   [&](const statement::End&) { end(); }},
        statement.action);
  }

  const ScheduledProgram& scheduled_;
  const Program& program_;
  Instructions result_;
  std::deque<std::vector<Instruction>> blocks_;
  int64_t sizing_block_ = 0;
  std::map<std::string, int64_t> symbol_blocks_;
  /// By the text of a formula.
  std::map<std::string, Size> sizes_;
  std::vector<Open> open_;
};

}  // namespace

Instructions make_instructions(const ScheduledProgram& scheduled) {
  return InstructionWriter(scheduled).write();
}

int64_t workspace_bytes_of(const ScheduledProgram& scheduled, int64_t threads) {
  const Instructions instructions = make_instructions(scheduled);
  return shared_workspace_bytes(instructions.base_count, instructions.size_count,
                                scheduled.arena.bytes) +
         threads * thread_workspace_bytes(scheduled.scratch_bytes);
}

}  // namespace nncc
