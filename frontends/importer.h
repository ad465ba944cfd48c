#pragma once

#include <algorithm>
#include <span>

#include "compiler/ir/builder.h"
#include "support/text.h"

/// What the importers of all frontends are written with.
namespace nncc {

/// Ways to read attributes, for a `Node` that has `std::optional<T> attribute<T>(name)`.
template <typename Node>
class AttributeReader {
 public:
  template <typename T>
  T required(std::string_view name) {
    std::optional<T> value = read<T>(name);
    if (!value) fail("the attribute '{}' is missing", name);
    return *std::move(value);
  }
  int64_t integer(std::string_view name, int64_t absent) {
    return read<int64_t>(name).value_or(absent);
  }
  bool flag(std::string_view name, bool absent = false) {
    return integer(name, absent ? 1 : 0) != 0;
  }
  double real(std::string_view name, double absent) { return read<double>(name).value_or(absent); }
  /// One of `words`, of which the first is the default.
  std::string word(std::string_view name, const std::vector<std::string>& words) {
    std::string value = read<std::string>(name).value_or("");
    if (value.empty()) return words[0];
    require(std::ranges::count(words, value) > 0, "the attribute '{}' is {}, and nncc knows {}",
            name, in_quotes(value), list_names(words));
    return value;
  }

 private:
  friend Node;
  AttributeReader() = default;

  template <typename T>
  std::optional<T> read(std::string_view name) {
    return static_cast<Node*>(this)->template attribute<T>(name);
  }
};

template <ScalarOp kOp, typename Node>
Values direct(Node& node) {
  return {node.builder().apply(kOp, node.all_inputs())};
}

template <ScalarOp kOp, typename Node>
Values swapped(Node& node) {
  return {node.builder().apply(kOp, {node.input(1), node.input(0)})};
}

/// Any number of inputs, from left to right.
template <ScalarOp kOp, typename Node>
Values variadic(Node& node) {
  const Values inputs = node.all_inputs();
  Value result = inputs[0];
  for (const Value next : std::span(inputs).subspan(1))
    result = node.builder().apply(kOp, {result, next});
  return {result};
}

template <Value (*kFunction)(Builder&, Value), typename Node>
Values unary(Node& node) {
  return {kFunction(node.builder(), node.input(0))};
}

template <Value (*kFunction)(Builder&, Value, Value), typename Node>
Values binary(Node& node) {
  return {kFunction(node.builder(), node.input(0), node.input(1))};
}

template <typename Operator>
struct OperatorGroup {
  /// As the manual calls it.
  std::string_view kind;
  std::span<const Operator> operators;
};

}  // namespace nncc
