#include "frontends/compose/branches.h"

namespace nncc::compose {
namespace {

Dim choose_size(Builder& builder, const Formula& when, const Dim& yes, const Dim& no) {
  if (yes == no) return yes;
  const int64_t lowest = std::min(yes.lowest(), no.lowest());
  const int64_t highest = std::max(yes.highest(), no.highest());
  if (!yes.depends_on_data() && !no.depends_on_data())
    return min(max(select(when, yes, no), lowest), highest);
  // A formula would need the size of the branch that has not run.
  const auto scalar = [&](const Dim& size) { return builder.integers(DType::Int32, {}, {size}); };
  return builder.measure(builder.add(op::Choose{when}, {scalar(yes), scalar(no)}), lowest, highest,
                         "a size is out of range" + builder.in_source());
}

}  // namespace

Value choose(Builder& builder, const Formula& when, Value yes, Value no) {
  if (when.is_constant() || yes == no) return when == 0 ? no : yes;
  const TensorType first = builder.type(yes);
  const TensorType second = builder.type(no);
  if (first.dtype != second.dtype || first.rank() != second.rank()) {
    throw UserError(
        fmt::format("its branches give {} and {}, and its condition is not known at compile time",
                    to_string(first), to_string(second)),
        when.depends_on_data() ? "if the condition comes from an input of the model, --bind that"
                               : "narrow the ranges until " + when.without_ranges() + " is fixed");
  }
  Shape shape;
  for (int64_t axis = 0; axis < first.rank(); ++axis)
    shape.push_back(choose_size(builder, when, first.shape[axis], second.shape[axis]));
  return builder.add(op::Choose{when},
                     {builder.add(op::Expect{shape}, {yes}), builder.add(op::Expect{shape}, {no})});
}

Values branch(Builder& builder, const Formula& when, const std::function<Values()>& yes,
              const std::function<Values()>& no) {
  if (when.is_constant()) return when == 1 ? yes() : no();
  const auto under = [&](const Formula& condition, const std::function<Values()>& side) {
    const Guard guard(builder, condition);
    return side();
  };
  Values results = under(when, yes);
  const Values others = under(1 - when, no);
  require(results.size() == others.size(), "its branches give {} and {} results", results.size(),
          others.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = choose(builder, when, results[i], others[i]);
  return results;
}

}  // namespace nncc::compose
