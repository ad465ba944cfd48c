#include "schedules/machine/multiply_units.h"

#include <functional>

#include "schedules/machine/dot_products.h"

namespace nncc {
namespace {

using enum DType;
using Costs = MultiplyUnit::Costs;

/// Of several instructions. A product needs a register of its own until it is added, and an
/// addition has no latency to hide. The rates of x86's dot products were measured on a Zen 3, and
/// the others count instructions.
constexpr Costs sequence(double rate, int64_t reserved_registers = 0) {
  return {rate, false, 2, 2, reserved_registers, false};
}

constexpr Costs on_integer_pipes(Costs costs) {
  costs.widens_integers = true;
  return costs;
}

/// LLVM starts many of Arm's long sequences at once.
constexpr int64_t kForSequencesInFlight = 12;

constexpr MultiplyUnit kVpdpwssd = {.instruction = "vpdpwssd",
                                    .family = "dot_pairs",
                                    .needs = {"x86_64", "avx512vnni"},
                                    .left = Int16,
                                    .weights = Int16,
                                    .sum = Int32,
                                    .shape = {.depth = 2},
                                    .emit = dot::pairs};

constexpr MultiplyUnit kPmaddwd = {.instruction = "pmaddwd",
                                   .family = "dot_pairs",
                                   .needs = {"x86_64"},
                                   .left = Int16,
                                   .weights = Int16,
                                   .sum = Int32,
                                   .shape = {.depth = 2},
                                   .costs = sequence(0.8),
                                   .emit = dot::pairs};

/// Spares the widening of bytes at run time, for weights of twice the size.
constexpr MultiplyUnit with_widened_bytes(MultiplyUnit unit) {
  unit.family = "wide_dot_pairs";
  unit.widened_weights = unit.weights;
  unit.weights = Int8;
  return unit;
}

constexpr MultiplyUnit amx(std::string_view instruction, DType left,
                           MultiplyUnit::Emitter in_vectors) {
  return {.instruction = instruction,
          .family = "dot_tiles",
          .needs = {"x86_64", "avx512vnni"},
          .own_feature = "amx-int8",
          .left = left,
          .weights = Int8,
          .sum = Int32,
          .shape = {16, 16, 64},
          .registers = MultiplyUnit::Registers::Tiles,
          .emit = in_vectors};
}

/// Codes of eight bits that have to be int8 lose 128.
constexpr MultiplyUnit for_blocks(MultiplyUnit unit, DType codes, int64_t largest = UINT8_MAX) {
  unit.family = kBlockFamily;
  unit.left = Int8;
  unit.weights = codes;
  unit.weight_magnitude = largest;
  unit.sum = Int32;
  unit.shape.depth = 4 * unit.shape.rows;
  return unit;
}

constexpr int64_t kLargestNibble = 15;

constexpr MultiplyUnit kUnits[] = {
    {.instruction = "fmla of halves by element",
     .family = kFloatFamily,
     .needs = {"aarch64"},
     .own_feature = kHalfArithmetic,
     .left = Float16,
     .sum = Float16,
     .picked_words = 8},
    {.instruction = "vfmadd", .family = kFloatFamily, .needs = {"fma"}},
    {.instruction = "fmla by element",
     .family = kFloatFamily,
     .needs = {"aarch64"},
     .picked_words = 4},
    // It can pick a lane too, but has too few registers to hold four steps at once.
    {.instruction = "vmla",
     .family = kFloatFamily,
     .needs = {"armv7"},
     .costs = {.unrolls = false}},
    {.instruction = "multiply, add", .family = kFloatFamily, .costs = {.spare_registers = 2}},

    {.instruction = "vpdpbusd",
     .family = "dot_quads",
     .needs = {"x86_64", "avx512vnni"},
     .left = UInt8,
     .weights = Int8,
     .sum = Int32,
     .shape = {.depth = 4},
     .emit = dot::unsigned_quads},
    // Two such products cannot saturate an int16. One register holds the ones of its pmaddwd.
    {.instruction = "pmaddubsw, pmaddwd",
     .family = "dot_quads",
     .needs = {"x86_64", "sse4.1"},
     .left = UInt8,
     .weights = Int8,
     .weight_magnitude = 64,
     .sum = Int32,
     .shape = {.depth = 4},
     .costs = sequence(0.47, 1),
     .emit = dot::small_quads},
    {.instruction = "sdot by element",
     .family = "dot_quads",
     .needs = {"aarch64", "dotprod"},
     .left = Int8,
     .weights = Int8,
     .sum = Int32,
     .shape = {.depth = 4},
     .picked_words = 4,
     .emit = dot::signed_quads},
    // Without a weight of -128, two products cannot overflow an int16.
    {.instruction = "smull, smlal, sadalp",
     .family = "dot_quads",
     .needs = {"aarch64"},
     .left = Int8,
     .weights = Int8,
     .weight_magnitude = 127,
     .sum = Int32,
     .shape = {.depth = 4},
     .left_parts = 2,
     .costs = on_integer_pipes(sequence(0.5, kForSequencesInFlight - 2)),
     .emit = dot::symmetric_quads},
    {.instruction = "smull, saddlp, addp",
     .family = "dot_quads",
     .needs = {"aarch64"},
     .left = Int8,
     .weights = Int8,
     .sum = Int32,
     .shape = {.depth = 4},
     .costs = on_integer_pipes(sequence(0.35, kForSequencesInFlight)),
     .emit = dot::signed_quads},

    // Its sums are forwarded to the next one, so even a small tile keeps the pipes busy.
    {.instruction = "smmla",
     .family = "dot_octets",
     .needs = {"aarch64"},
     .own_feature = "i8mm",
     .left = Int8,
     .weights = Int8,
     .sum = Int32,
     .shape = {.rows = 2, .depth = 8},
     .picked_words = 2,
     .costs = {.latency = 1},
     .emit = dot::signed_octets},

    amx("x86.tdpbssd", Int8, dot::signed_quads),
    amx("x86.tdpbusd", UInt8, dot::unsigned_quads),

    {.instruction = "pmovsxbw, pmaddwd",
     .family = "dot_pairs",
     .needs = {"x86_64"},
     .left = Int16,
     .weights = Int8,
     .sum = Int32,
     .shape = {.depth = 2},
     .costs = sequence(0.7),
     .emit = dot::narrow_pairs},
    kVpdpwssd,
    kPmaddwd,
    with_widened_bytes(kVpdpwssd),
    with_widened_bytes(kPmaddwd),

    {.instruction = "smlal by element",
     .family = "widening",
     .needs = {"aarch64"},
     .left = Int16,
     .sum = Int32,
     .picked_words = 4,
     .costs = {.widens_integers = true}},
    {.instruction = "vmlal",
     .family = "widening",
     .needs = {"armv7"},
     .left = Int16,
     .sum = Int32,
     .costs = {.unrolls = false}},
    {.instruction = "widen, multiply, add",
     .family = "widening",
     .left = Int16,
     .sum = Int32,
     .costs = sequence(0.5)},

    for_blocks(
        {.instruction = "vpdpbusd", .needs = {"x86_64", "avx512vnni"}, .emit = dot::code_quads},
        UInt8),
    for_blocks({.instruction = "pmaddubsw, paddw",
                .needs = {"x86_64", "sse4.1"},
                .costs = sequence(0.9, 3),
                .emit = dot::nibbles_into_pairs,
                .add_partial = dot::add_pairs},
               UInt8, kLargestNibble),
    for_blocks({.instruction = "pmaddubsw, pmaddwd",
                .needs = {"x86_64", "sse4.1"},
                .costs = sequence(0.5, 3),
                .emit = dot::short_code_quads},
               UInt8, INT8_MAX),
    for_blocks({.instruction = "psignb, pmaddubsw",
                .needs = {"x86_64", "sse4.1"},
                .costs = sequence(0.35, 4),
                .emit = dot::quads_by_signs},
               Int8),
    for_blocks({.instruction = "pmaddwd twice",
                .needs = {"x86_64"},
                .costs = sequence(0.35, 4),
                .emit = dot::widened_code_quads},
               UInt8),
    for_blocks({.instruction = "smmla",
                .needs = {"aarch64"},
                .own_feature = "i8mm",
                .shape = {.rows = 2},
                .picked_words = 2,
                .emit = dot::signed_octets},
               Int8),
    for_blocks({.instruction = "sdot by element",
                .needs = {"aarch64", "dotprod"},
                .picked_words = 4,
                .emit = dot::signed_quads},
               Int8),
    for_blocks({.instruction = "smlal, smlal2",
                .costs = on_integer_pipes(sequence(0.5)),
                .emit = dot::nibbles_into_quads,
                .add_partial = dot::add_quads,
                .partial = Int64},
               Int8, kLargestNibble),
    for_blocks({.instruction = "smull, saddlp, addp",
                .costs = on_integer_pipes(sequence(0.35, 6)),
                .emit = dot::signed_quads},
               Int8),
};

const MultiplyUnit* first_of(const CpuModel& cpu,
                             const std::function<bool(const MultiplyUnit&)>& fits) {
  const auto* found = std::ranges::find_if(
      kUnits, [&](const MultiplyUnit& unit) { return fits(unit) && unit.runs_on(cpu); });
  return found != std::end(kUnits) ? found : nullptr;
}

}  // namespace

bool MultiplyUnit::runs_on(const CpuModel& cpu) const {
  const auto has = [&](std::string_view feature) { return feature.empty() || cpu.has(feature); };
  return std::ranges::all_of(needs, has) && has(own_feature) &&
         (shape.columns == 0 || shape.columns == cpu.lanes(sum));
}

const MultiplyUnit& block_unit(const CpuModel& cpu, int64_t largest, bool may_take_two_rows) {
  return *std::ranges::find_if(kUnits, [&](const MultiplyUnit& unit) {
    return unit.family == kBlockFamily && unit.runs_on(cpu) && unit.weight_magnitude >= largest &&
           (unit.shape.rows == 1 || may_take_two_rows);
  });
}

std::span<const MultiplyUnit> multiply_units() { return kUnits; }

const MultiplyUnit& float_unit(const CpuModel& cpu, DType terms) {
  return *first_of(
      cpu, [&](const MultiplyUnit& unit) { return unit.sum == terms || unit.sum == Float32; });
}

const MultiplyUnit* byte_unit(const CpuModel& cpu) {
  return first_of(cpu, [](const MultiplyUnit& unit) { return unit.family == "dot_quads"; });
}

const MultiplyUnit* pair_unit(const CpuModel& cpu) {
  return first_of(cpu, [](const MultiplyUnit& unit) {
    return unit.left == Int16 && unit.weights == Int16 && unit.word_depth() == 2;
  });
}

const MultiplyUnit& short_unit(const CpuModel& cpu) {
  return *first_of(cpu, [](const MultiplyUnit& unit) {
    return unit.left == Int16 && unit.weights.value_or(Int16) == Int16;
  });
}

}  // namespace nncc
