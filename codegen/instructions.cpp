#include "codegen/instructions.h"

#include <algorithm>

#include "codegen/instructions/assembler.h"
#include "runtime/interface.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace nncc {
namespace {

using enum runtime::Opcode;
using runtime::Address;
using runtime::kBytesColumn;
using runtime::kFirstPortBase;
using runtime::kLeftValue;
using runtime::kRightValue;
using runtime::kSizesBase;
using runtime::size_slot;

static_assert(Requirement::kLeft == kLeftValue && Requirement::kRight == kRightValue);
static_assert(kBytesColumn == kMaxRank);

class InstructionWriter {
 public:
  explicit InstructionWriter(const ScheduledProgram& scheduled)
      : scheduled_(scheduled),
        program_(scheduled.program),
        code_(size_slot(first_state_row() + std::ssize(program_.states), 0),
              scheduled.target.word_bytes()) {
    result_.base_count = kFirstPortBase + first_state_row();
  }

  Instructions write() && {
    write_reset();
    const int64_t sizing = code_.new_block();
    write_sizing();
    const int64_t body = code_.new_block();
    code_.new_block();
    if (std::ranges::any_of(scheduled_.routines,
                            [](const Routine& routine) { return routine.plan.reports_overflow; })) {
      overflow_slot_ = code_.new_slot();
      code_.add({kSet, overflow_slot_, 0});
    }
    auto statement = program_.statements.begin();
    for (int64_t kernel = 0; kernel <= std::ssize(program_.kernels); ++kernel) {
      for (; statement != program_.statements.end() && statement->position == kernel; ++statement)
        write_statement(*statement, scheduled_.measured[statement - program_.statements.begin()]);
      if (kernel < std::ssize(program_.kernels)) write_kernel(kernel);
    }
    write_results(body);
    result_.list = code_.assemble();
    result_.end_of_reset = code_.start_of(sizing);
    result_.end_of_sizing = code_.start_of(body);
    result_.symbol_slots = code_.symbol_slots();
    result_.size_count = code_.slot_count();
    return std::move(result_);
  }

 private:
  int64_t first_state_row() const {
    return std::ssize(program_.inputs) + std::ssize(program_.outputs);
  }
  void require_at_most(int64_t left, int64_t right, nncc_status status, std::string message) {
    code_.add({kRequire, status, left, right, std::move(message)});
  }

  void write_reset() {
    for (int64_t i = 0; i < std::ssize(program_.states); ++i) {
      const State& state = program_.states[i];
      const auto& [address, initial] = scheduled_.states[i];
      const Shape& sizes = state.view.layout.sizes;
      for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
        code_.add({kSet, size_slot(first_state_row() + i, axis), sizes[axis].lowest()});
      if (element_count(sizes).lowest() > 0)
        code_.add({state.input.initial ? kRestore : kClear, address.offset, initial,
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
      require_at_most(given.slot, code_.slot_of(given.size.highest()), NNCC_ERROR_SHAPE,
                      fmt::format("{} has grown to {}, and a run takes at most {}", given.what,
                                  kLeftValue, kRightValue));
      require_at_most(code_.slot_of(given.size.lowest()), given.slot, NNCC_ERROR_SHAPE,
                      fmt::format("{} has shrunk to {}, and a run takes at least {}", given.what,
                                  kRightValue, kLeftValue));
    }
    for (int64_t i = 0; i < std::ssize(program_.inputs); ++i)
      note("input " + in_quotes(program_.inputs[i].name), program_.inputs[i].type.shape, i);
    // The first size that is a symbol sets it, and all others are checked.
    std::erase_if(all, [&](const Given& given) {
      const std::optional<Symbol> symbol = given.size.as_symbol();
      if (!symbol || code_.symbol_slots().contains(symbol->name)) return false;
      const int64_t slot = code_.new_slot();
      code_.copy(given.slot, slot);
      code_.define(symbol->name, slot);
      return true;
    });
    for (const auto& [what, size, slot] : all) {
      const auto message = [&](char got, char wanted) {
        return fmt::format("{} is {}, and must be {} ({})", what, got, wanted,
                           size.without_ranges());
      };
      require_at_most(slot, code_.slot_of(size), NNCC_ERROR_SHAPE,
                      message(kLeftValue, kRightValue));
      require_at_most(code_.slot_of(size), slot, NNCC_ERROR_SHAPE,
                      message(kRightValue, kLeftValue));
    }
    sizing_block_ = code_.current_block();
    write_output_sizes(true);
  }

  void write_output_sizes(bool is_before_run) {
    for (int64_t i = 0; i < std::ssize(program_.outputs); ++i) {
      const TensorType& type = program_.outputs[i].type;
      for (int64_t axis = 0; axis < type.rank() && !type.is_fixed(); ++axis) {
        const Dim& size = type.shape[axis];
        if (!is_before_run && !size.depends_on_data()) continue;
        code_.copy(
            code_.slot_of(is_before_run && size.depends_on_data() ? Dim(size.highest()) : size),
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
      for (const auto& [name, symbol] : symbols) block = std::max(block, code_.block_of(name));
      const Instruction check{
          kRequire, NNCC_ERROR_SHAPE,
          code_.slot_of(element_count(port.type.shape) * byte_size(port.type.dtype)),
          size_slot(std::ssize(program_.inputs) + i, kBytesColumn),
          fmt::format("output {} needs {} bytes, and has room for {}", in_quotes(port.name),
                      kLeftValue, kRightValue)};
      code_.add_to(block, check);
    }
    write_output_sizes(false);
    for (int64_t i = 0; i < std::ssize(program_.states); ++i) {
      const State& state = program_.states[i];
      for (int64_t axis = 0; axis < std::ssize(state.next_sizes); ++axis) {
        if (!state.view.layout.sizes[axis].is_constant())
          code_.copy(code_.slot_of(state.next_sizes[axis]), size_slot(first_state_row() + i, axis));
      }
    }
  }

  Address address_of(const Location& location) {
    if (location.offset == 0) return location.start;
    code_.add({kPoint, result_.base_count, location.start.base, code_.slot_of(location.offset)});
    return {result_.base_count++, location.start.offset};
  }

  void write_kernel(int64_t index) {
    const ScheduledKernel& kernel = scheduled_.kernels[index];
    const Plan& plan = scheduled_.plan_of(index);
    std::vector<Address> operands;
    for (const Location& location : kernel.locations) operands.push_back(address_of(location));
    for (const std::string& symbol : plan.symbols)
      operands.push_back({kSizesBase, code_.symbol_slots().at(symbol) * byte_size(DType::Int64)});
    if (plan.reports_overflow)
      operands.push_back({kSizesBase, overflow_slot_ * byte_size(DType::Int64)});
    result_.operands.push_back(std::move(operands));
    const Dim count = program_.kernels[index].result.layout.count();
    // Its other loops may not be empty when its result is.
    if (count.lowest() == 0) code_.begin_unless_zero(count);
    int64_t call = kernel.first_call;
    for (const Phase& phase : plan.phases) {
      const bool is_fixed = phase.tasks.is_constant();
      if (phase.when != 1) code_.begin_unless_zero(phase.when);
      code_.add({is_fixed ? kCall : kCallSized, call++, is_fixed ? 0 : code_.slot_of(phase.tasks)});
      if (phase.when != 1) code_.end();
    }
    if (count.lowest() == 0) code_.end();
    if (plan.reports_overflow) check_overflow(program_.kernels[index]);
  }

  void check_overflow(const Kernel& kernel) {
    const std::vector titles =
        kernel.workload.is_pipeline() ? kernel.link_titles : std::vector{kernel.title()};
    for (int64_t link = 0; link < std::ssize(titles); ++link) {
      require_at_most(
          overflow_slot_, code_.slot_of(std::ssize(titles) - link - 1), NNCC_ERROR_OVERFLOW,
          fmt::format(
              "a value is too large for float16 in {}; build with --calibration on such inputs",
              titles[link]));
    }
  }

  void write_measure(const statement::Measure& measure, const Location& location) {
    const auto& [symbol, value, message] = measure;
    const auto [base, offset] = address_of(location);
    const int64_t width = byte_size(value.layout.dtype);
    const int64_t slot = code_.new_slot();
    code_.add(
        {width == 1 ? kLoadByte : (width == 4 ? kLoadInt32 : kLoadInt64), slot, base, offset});
    std::string mirrored = message;
    std::ranges::replace(mirrored, kLeftValue, kRightValue);
    require_at_most(code_.slot_of(symbol.lowest), slot, NNCC_ERROR_RANGE, mirrored);
    if (symbol.name.empty()) return;
    require_at_most(slot, code_.slot_of(symbol.highest), NNCC_ERROR_RANGE, message);
    code_.define(symbol.name, slot);
  }

  void write_requirement(const Requirement& requirement) {
    const auto& [left, right, message] = requirement;
    const bool is_about_data = left.depends_on_data() || right.depends_on_data();
    const Instruction check{kRequire, is_about_data ? NNCC_ERROR_RANGE : NNCC_ERROR_SHAPE,
                            code_.slot_of(left), code_.slot_of(right), message};
    code_.add_to(is_about_data || code_.is_nested() ? code_.current_block() : sizing_block_, check);
  }

  void write_statement(const Statement& statement, const Location& location) {
    std::visit(
        Overloaded{[&](const statement::Measure& measure) { write_measure(measure, location); },
                   [&](const Requirement& requirement) { write_requirement(requirement); },
                   [&](const statement::BeginIf& begin) { code_.begin_unless_zero(begin.when); },
                   [&](const statement::BeginLoop& begin) {
                     code_.begin_loop(begin.iteration.name, begin.count);
                   },
                   [&](const statement::While& test) { code_.leave_if_zero(test.when); },
                   [&](const statement::End&) { code_.end(); }},
        statement.action);
  }

  const ScheduledProgram& scheduled_;
  const Program& program_;
  Assembler code_;
  Instructions result_;
  int64_t sizing_block_ = 0;
  int64_t overflow_slot_ = 0;
};

}  // namespace

Instructions make_instructions(const ScheduledProgram& scheduled) {
  return InstructionWriter(scheduled).write();
}

int64_t workspace_bytes_of(const ScheduledProgram& scheduled, int64_t threads) {
  const Instructions instructions = make_instructions(scheduled);
  return runtime::shared_workspace_bytes(instructions.base_count, instructions.size_count,
                                         scheduled.arena.bytes) +
         threads * runtime::thread_workspace_bytes(scheduled.scratch_bytes);
}

}  // namespace nncc
