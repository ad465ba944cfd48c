#include "frontends/compose/sizes.h"

#include <functional>

#include "compiler/types/requirement.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"
#include "frontends/compose/value_range.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

/// More than any list of sizes has.
constexpr int64_t kMostIntegers = 4 * kMaxRank;

/// A slice at the number of an iteration seems to have an open length, since it could be cut short.
/// A run checks that it keeps that of the first.
Value with_first_length(Builder& builder, Value x) {
  if (builder.rank(x) != 1 || builder.type(x).is_fixed()) return x;
  const Dim length = builder.shape(x)[0];
  Symbols symbols;
  length.collect_symbols(symbols);
  SymbolValues first;
  for (const auto& [name, symbol] : symbols) {
    if (!symbol.is_generated()) return x;
    first[name] = symbol.lowest;
  }
  return length.evaluate(first) > 0 ? builder.expect(x, {length.evaluate(first)}) : x;
}

/// Exporters join known sizes and others into one tensor, and this takes them apart again.
Formulas integers_of(Builder& builder, Value x, const std::function<Formula(Value)>& measure) {
  if (const std::optional<Formulas> known = builder.known_integers(x)) return *known;
  require(is_integer(builder.dtype(x)), "expected integers, and got {}",
          to_string(builder.type(x)));
  x = with_first_length(builder, x);
  const Node node = builder.node(x);
  const int64_t count = product(builder.sizes(x));
  require(count <= kMostIntegers, "expected a few sizes, and got {}", to_string(node.type));
  if (node.as<op::Reshape>() != nullptr) return integers_of(builder, node.inputs[0], measure);
  Formulas all;
  if (node.as<op::Concat>() != nullptr && node.as<op::Concat>()->axis == 0) {
    for (const Value part : node.inputs)
      std::ranges::move(integers_of(builder, part, measure), std::back_inserter(all));
    return all;
  }
  for (int64_t i = 0; i < count; ++i)
    all.push_back(measure(builder.slice(builder.reshape(x, {count}), 0, i, 1)));
  return all;
}

/// One integer, if the graph bounds it closely enough. Sums stay sums, so that their terms can
/// cancel.
std::optional<Formula> bounded_by_graph(Builder& builder, Value x, int depth = 0) {
  // The memory for more would surprise a user.
  constexpr double kMost = 1 << 16;
  constexpr int kDeepest = 8;
  if (const std::optional<Formulas> known = builder.known_integers(x)) return known->front();
  const Node node = builder.node(x);
  const bool passes_on = !node.inputs.empty() &&
                         element_count(builder.shape(node.inputs[0])) == 1 &&
                         is_integer(builder.dtype(node.inputs[0])) &&
                         (node.as<op::Reshape>() != nullptr ||
                          (node.as<op::Cast>() != nullptr && byte_size(node.type.dtype) >= 4));
  if (depth < kDeepest && passes_on) return bounded_by_graph(builder, node.inputs[0], depth + 1);
  if (depth < kDeepest && (node.applies(Add) || node.applies(Subtract))) {
    const std::optional<Formula> left = bounded_by_graph(builder, node.inputs[0], depth + 1);
    const std::optional<Formula> right =
        left ? bounded_by_graph(builder, node.inputs[1], depth + 1) : std::nullopt;
    if (right) return node.applies(Add) ? *left + *right : *left - *right;
  }
  ValueRange range = value_range(builder, x);
  if (const std::optional<ValueRange> sampled = sampled_range(builder, x))
    range = {std::max(range.lowest, std::min(sampled->lowest, 0.0)),
             std::min(range.highest, sampled->highest)};
  if (range.lowest < -kMost || range.highest > kMost) return std::nullopt;
  const auto [least, most] =
      std::pair(static_cast<int64_t>(range.lowest), static_cast<int64_t>(range.highest));
  return builder.measure(
      x, least, most,
      fmt::format("a size{} is {}, beyond the {} to {} that nncc has derived; --limit sets others",
                  builder.in_source(), Requirement::kLeft, least, most));
}

/// How many steps fit, as int64. In float32, 0.3 / 0.1 is 3, as the user meant.
Value count_steps(const Term& start, const Term& end, const Term& step) {
  const DType dtype = is_float(start.dtype()) ? start.dtype() : DType::Float64;
  const Term steps = (end.cast(dtype) - start.cast(dtype)) / step.cast(dtype);
  return steps.apply(Ceil).apply(Max, steps.of(0)).cast(DType::Int64).value;
}

}  // namespace

std::optional<Formulas> sizes_in(Builder& builder, Value x) {
  if (builder.constant_value(x) || builder.known_integers(x) || builder.limit())
    return integers_of(builder, x,
                       [&](Value size) { return measure_count(builder, size, kMaxElements); });
  bool are_bounded = true;
  Formulas sizes = integers_of(builder, x, [&](Value size) {
    const std::optional<Formula> found =
        are_bounded ? bounded_by_graph(builder, size) : std::nullopt;
    are_bounded = found.has_value();
    return found.value_or(0);
  });
  return are_bounded ? std::optional(std::move(sizes)) : std::nullopt;
}

Formulas clamped_integers(Builder& builder, Value x, int64_t lowest, int64_t highest) {
  Formulas all = integers_of(builder, x, [&](Value one) {
    const Value above = builder.apply(Max, builder.cast(one, DType::Int64), Formula(lowest));
    return builder.measure(builder.apply(Min, above, Formula(highest)), lowest, highest,
                           "an integer is out of range" + builder.in_source());
  });
  for (Formula& value : all) value = min(max(value, lowest), highest);
  return all;
}

Dim measure_count(Builder& builder, Value count, int64_t highest) {
  const Limit given = builder.limit().value_or(Limit{0, highest});
  const int64_t most = std::min(highest, given.highest);
  const auto least = static_cast<int64_t>(
      std::min(std::max(value_range(builder, count).lowest, static_cast<double>(given.lowest)),
               static_cast<double>(most)));
  return builder.measure(
      count, least, most,
      fmt::format("a size{} is {}, and must be from {} to {}{}", builder.in_source(),
                  Requirement::kLeft, least, most,
                  most < highest || given.lowest > 0 ? ", which --limit sets" : ""));
}

std::optional<Value> range(Builder& builder, Value start, Value end, Value step) {
  const auto scalar = [&](Value x) { return Term{&builder, builder.reshape(x, {})}; };
  builder.check(scalar(step).equals(0).apply(Not).value, "the step is 0" + builder.in_source());
  const auto known = [&](Value x) { return builder.known_integers(scalar(x).value); };
  const std::optional<Formulas> from = known(start);
  const std::optional<Formulas> to = known(end);
  const std::optional<Formulas> by = known(step);
  std::optional<Formulas> count;
  if (from && to && by && by->front().is_constant()) {
    const int64_t stride = by->front().value();
    const Formula distance = (to->front() - from->front()) * (stride < 0 ? -1 : 1);
    count = {ceil_div(max(distance, 0), max(Formula(stride), -Formula(stride)))};
  } else {
    count = sizes_in(builder, count_steps(scalar(start), scalar(end), scalar(step)));
  }
  if (!count) return std::nullopt;
  const DType dtype = builder.dtype(start);
  if (from == Formulas{0} && by == Formulas{1})
    return positions(builder, count->front(), 0, 1, dtype);
  // Rounded once.
  const DType wide = is_float(dtype) ? DType::Float64 : dtype;
  const Term steps{&builder, positions(builder, count->front(), 0, 1, wide)};
  return (steps * scalar(step).cast(wide) + scalar(start).cast(wide)).cast(dtype).value;
}

}  // namespace nncc::compose
