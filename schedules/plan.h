#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/program/workload.h"
#include "schedules/chooser.h"
#include "schedules/machine/multiply_units.h"
#include "schedules/packings/packing.h"

namespace nncc {

class Nest;

/// Memory that a kernel's code can address.
struct Region {
  enum class Base : uint8_t {
    Operand,
    Result,
    Temporary,  ///< Shared by all threads for the length of the kernel.
    Scratch,    ///< A thread's own for the length of a task.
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

/// Defines one small Halide pipeline. It is called only when code has to be generated, in a worker
/// process, so it must own what it captures.
using Step = std::function<void(Nest&)>;

/// Steps that run in order, `rounds` times over.
struct StepLoop {
  std::vector<Step> steps;
  Dim rounds = 1;
  /// In a plan that reports overflows: these steps have no float16, so theirs do not count.
  bool ignores_overflow = false;
};

/// Independent tasks, each of which runs `loops` in order. A phase ends before the next begins.
struct Phase {
  Dim tasks = 1;
  std::vector<StepLoop> loops;
  /// For all tasks together, on one core and at typical sizes, by the model of the CPU.
  double estimated_cycles = 0;
  /// What a task of an irregular kernel runs in place of loops.
  std::optional<irregular::Job> job;
};

/// A table that is stored only as the right matrix of a product: its rows are the columns of that.
struct TiedTable {
  static constexpr int64_t kOperand = 0;

  /// The elements of one of its rows, and how many of them make a word.
  int64_t depth = 1;
  int64_t word_depth = 1;
  packing::PanelOrder order;
};

/// Where a plan's choices come from.
enum class ScheduleSource : uint8_t { Default, Measured, Transferred, Estimated };

std::string_view name_of(ScheduleSource source);

enum class Denormals : uint8_t {
  Flushed,
  Kept,    ///< Where the CPU's vectors have them.
  Needed,  ///< Also where they do not.
};

/// A workload with all its choices made. Making one is cheap and involves no Halide.
struct Plan {
  std::vector<Phase> phases;
  /// By operand.
  std::map<int64_t, Packing> packings;
  /// Of a lookup, whose steps then still address the table as it is in the model.
  std::optional<TiedTable> tied_table;
  int64_t temporary_bytes = 0;
  int64_t scratch_bytes = 0;
  /// No element of the result is written twice.
  bool writes_once = true;
  /// False where floats are rounded to integers, which must be the same with and without FMAs.
  bool allows_fma = true;
  Denormals denormals = Denormals::Flushed;
  bool computes_in_halves = false;
  /// If a float overflows, it writes 1 to the address that follows those of its symbols.
  bool reports_overflow = false;
  /// With which the product template multiplies; null in the others.
  const MultiplyUnit* unit = nullptr;

  /// The sizes that its code reads. Their addresses follow those of its `operands`.
  std::vector<std::string> symbols;
  int64_t operands = 0;

  std::string template_name;
  int64_t template_version = 0;
  /// Of the vectors that it computes on. They need not be the CPU's own, if weights are shared.
  int64_t vector_bytes = 0;
  std::vector<Choice> choices;
  ScheduleSource source = ScheduleSource::Default;

  double estimated_cycles() const;
  /// Whether it needs a feature that is some unit's own.
  bool needs(std::string_view own_feature) const {
    return own_feature == kHalfArithmetic ? computes_in_halves
                                          : unit != nullptr && unit->own_feature == own_feature;
  }
};

/// "winograd tile_height=4 tile_width=4 ...".
std::string describe_schedule(const Plan& plan);
/// With its workload and its target, all that decides its code.
std::string describe_code(const Plan& plan);

}  // namespace nncc
