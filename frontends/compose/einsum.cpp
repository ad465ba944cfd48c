#include "frontends/compose/einsum.h"

#include <algorithm>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "support/text.h"

namespace nncc::compose {
namespace {

constexpr std::string_view kEllipsis = "...";

/// A tensor with one character for each axis.
struct Labelled {
  Value value;
  std::string labels;
};

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

template <typename Predicate>
std::string filtered(std::string labels, const Predicate& keeps) {
  std::erase_if(labels, [&](char label) { return !keeps(label); });
  return labels;
}

/// The axes of an ellipsis get unprintable labels, counted from its end as broadcasting needs.
std::string spell_out(std::string labels, int64_t ellipsis_axes) {
  const size_t at = labels.find(kEllipsis);
  std::string axes;
  for (int64_t axis = ellipsis_axes; axis > 0; --axis) axes += static_cast<char>(axis);
  return at == std::string::npos ? labels : labels.replace(at, kEllipsis.size(), axes);
}

Value arranged(Builder& builder, const Labelled& x, const std::string& labels) {
  Ints order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(x.labels.find(label)));
  return builder.transpose(x.value, order);
}

Labelled sum_all_but(Builder& builder, const Labelled& x, const std::string& kept) {
  Ints axes = iota(0, std::ssize(x.labels));
  std::erase_if(axes, [&](int64_t axis) { return has(kept, x.labels[axis]); });
  return {drop_axes(builder, builder.reduce(ScalarOp::Add, x.value, axes), axes),
          filtered(x.labels, [&](char label) { return has(kept, label); })};
}

Shape shape_of(Builder& builder, const Labelled& x, const std::string& labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(builder.shape(x.value)[x.labels.find(label)]);
  return shape;
}

/// One batched matrix product, which sums over what is not `needed` later.
Labelled contract(Builder& builder, Labelled left, Labelled right, const std::string& needed) {
  left = sum_all_but(builder, left, needed + right.labels);
  right = sum_all_but(builder, right, needed + left.labels);
  const std::string shared = filtered(left.labels, [&](char c) { return has(right.labels, c); });
  const std::string batch = filtered(shared, [&](char c) { return has(needed, c); });
  const std::string depth = filtered(shared, [&](char c) { return !has(needed, c); });
  const std::string rows = filtered(left.labels, [&](char c) { return !has(shared, c); });
  const std::string columns = filtered(right.labels, [&](char c) { return !has(shared, c); });
  require(shape_of(builder, left, depth) == shape_of(builder, right, depth),
          "the axes that are summed over differ in size");
  const auto matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    Shape shape = shape_of(builder, x, batch);
    shape.push_back(element_count(shape_of(builder, x, down)));
    shape.push_back(element_count(shape_of(builder, x, across)));
    return builder.reshape(arranged(builder, x, batch + down + across), shape);
  };
  const Value product =
      builder.matmul(matrices(left, rows, depth), matrices(right, depth, columns));
  Shape shape = builder.shape(product);
  shape.resize(batch.size());
  std::ranges::copy(shape_of(builder, left, rows), std::back_inserter(shape));
  std::ranges::copy(shape_of(builder, right, columns), std::back_inserter(shape));
  return {builder.reshape(product, shape), batch + rows + columns};
}

/// Where a label is twice, takes the diagonal.
Labelled without_repeats(Builder& builder, Labelled x) {
  for (size_t second = x.labels.size(); second-- > 0;) {
    const size_t first = x.labels.find(x.labels[second]);
    if (first == second) continue;
    const Shape sizes = builder.shape(x.value);
    require(sizes[first] == sizes[second], "a diagonal needs axes of one size");
    const auto along = [&](size_t axis) {
      return positions(builder, sizes[axis], static_cast<int64_t>(axis), std::ssize(sizes));
    };
    const Value kept = builder.apply(
        ScalarOp::Select, {builder.apply(ScalarOp::Equal, {along(first), along(second)}), x.value,
                           builder.scalar(x.value, 0)});
    const Ints axes = {static_cast<int64_t>(second)};
    x.value = drop_axes(builder, builder.reduce(ScalarOp::Add, kept, axes), axes);
    x.labels.erase(second, 1);
  }
  return x;
}

/// The ellipsis, then the labels that occur once, sorted.
std::string implied_result(const std::string& terms) {
  std::string labels =
      filtered(terms, [&](char c) { return c != ',' && std::ranges::count(terms, c) == 1; });
  std::ranges::sort(labels);
  return std::string(kEllipsis) + labels;
}

}  // namespace

Value einsum(Builder& builder, const std::string& equation, const Values& operands) {
  const std::string text = filtered(equation, [](char c) { return c != ' '; });
  const size_t arrow = text.find("->");
  const std::vector<std::string> terms = nncc::split(text.substr(0, arrow), ",");
  const auto check = [&](bool condition) {
    require(condition, "the equation {} does not fit its operands", in_quotes(equation));
  };
  check(terms.size() == operands.size() && !operands.empty());
  std::vector<Labelled> labelled;
  int64_t most_ellipsis_axes = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t rank = builder.rank(operands[i]);
    const int64_t axes = rank - std::ssize(spell_out(terms[i], 0));
    labelled.push_back({operands[i], spell_out(terms[i], axes)});
    check(std::ssize(labelled[i].labels) == rank);
    labelled[i] = without_repeats(builder, labelled[i]);
    most_ellipsis_axes = std::max(most_ellipsis_axes, axes);
  }
  const std::string wanted =
      spell_out(arrow != std::string::npos ? text.substr(arrow + 2) : implied_result(text),
                most_ellipsis_axes);
  Labelled result = labelled[0];
  for (size_t i = 1; i < labelled.size(); ++i) {
    std::string needed = wanted;
    for (const Labelled& later : std::span(labelled).subspan(i + 1)) needed += later.labels;
    result = contract(builder, result, labelled[i], needed);
  }
  result = sum_all_but(builder, result, wanted);
  check(std::ranges::is_permutation(result.labels, wanted));
  return arranged(builder, result, wanted);
}

}  // namespace nncc::compose
