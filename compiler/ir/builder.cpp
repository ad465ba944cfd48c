#include "compiler/ir/builder.h"

#include <algorithm>

#include "compiler/ir/simplify.h"
#include "compiler/ir/text.h"
#include "compiler/support/text.h"

namespace nncc {
namespace {

/// Equal for nodes that have the same value. Large constants are told apart by their address.
std::string identity_of(const Node& node) {
  if (const auto* constant = node.as<op::Constant>()) {
    const std::string_view bytes = constant->value.bytes();
    if (bytes.size() <= kLargestMergedConstant)
      return fmt::format("{}={}", to_string(node.type), bytes);
    return fmt::format("{}@{}", to_string(node.type), static_cast<const void*>(bytes.data()));
  }
  std::string key = to_text(node.op);
  for (const Value input : node.inputs) key += fmt::format(" %{}", input.id);
  return key;
}

}  // namespace

Value Builder::intern(Node node) {
  const auto [entry, is_new] = known_.try_emplace(identity_of(node), Value{graph_.size()});
  if (is_new) graph_.nodes.push_back(std::move(node));
  if (graph_.constant(entry->second) == nullptr) {
    merge_sources(graph_.nodes[entry->second.id].sources, sources_);
  }
  return entry->second;
}

Value Builder::add(Op op, Values inputs) {
  const bool is_leaf =
      std::holds_alternative<op::Input>(op) || std::holds_alternative<op::Constant>(op);
  require(!is_leaf || inputs.empty(), "{} takes no operands", name_of(op));
  TensorType type = infer_type(op, graph_.types_of(inputs));
  Node node{std::move(op), std::move(inputs), std::move(type)};
  if (is_leaf) return intern(std::move(node));
  if (node.type.is_empty()) return constant({node.type.dtype, node.type.sizes(), {}});
  if (const std::optional<Value> simpler = simplify(*this, node)) return *simpler;

  std::vector<Tensor> known;
  for (const Value input : node.inputs) {
    if (const std::optional<Tensor> value = constant_value(input)) known.push_back(*value);
  }
  if (known.size() == node.inputs.size() && node.as<op::Dequantize>() == nullptr)
    return constant(evaluate(node.op, known));
  return intern(std::move(node));
}

Value Builder::input(std::string name, TensorType type) {
  return add(op::Input{std::move(name), std::move(type)}, {});
}

Value Builder::constant(Tensor value) { return add(op::Constant{std::move(value)}, {}); }

void Builder::check(Value condition, std::string message) {
  require(type(condition) == TensorType{DType::Bool, {}}, "a check needs a rank-0 bool");
  if (const std::optional<Tensor> known = constant_value(condition)) {
    return require(known->integers()[0] != 0, "{}", message);
  }
  graph_.checks.push_back({std::move(message), condition});
}

void Builder::check_indices(Value in_range, int64_t size) {
  const std::string place = sources_.empty() ? "" : " in " + in_quotes(sources_[0]);
  check(reshape(reduce(ScalarOp::Min, in_range, iota(0, rank(in_range))), {}),
        fmt::format("an index{} is out of range for an axis of size {}", place, size));
}

Graph Builder::finish() && {
  std::vector<bool> live(graph_.size());
  for (const Value root : graph_.roots()) live[root.id] = true;
  for (int64_t id = graph_.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (const Value input : graph_.nodes[id].inputs) live[input.id] = true;
  }
  Graph result{{}, std::move(graph_.outputs), std::move(graph_.checks)};
  Values renumbered(live.size());
  for (size_t id = 0; id < live.size(); ++id) {
    Node& node = graph_.nodes[id];
    if (!live[id] && node.as<op::Input>() == nullptr) continue;
    for (Value& input : node.inputs) input = renumbered[input.id];
    renumbered[id] = {result.size()};
    result.nodes.push_back(std::move(node));
  }
  for (Output& output : result.outputs) output.value = renumbered[output.value.id];
  for (Check& check : result.checks) check.condition = renumbered[check.condition.id];
  graph_ = {};
  return result;
}

std::optional<Tensor> Builder::constant_value(Value value) const {
  if (const Tensor* tensor = graph_.constant(value)) return *tensor;
  if (graph_[value].type.is_empty()) return Tensor(dtype(value), sizes(value), {});
  return std::nullopt;
}

Value Builder::pointwise(Op op, Values operands) {
  int64_t common_rank = 0;
  for (const Value operand : operands) common_rank = std::max(common_rank, rank(operand));
  for (Value& operand : operands) operand = raise_rank(operand, common_rank);
  return add(std::move(op), std::move(operands));
}

Value Builder::raise_rank(Value x, int64_t rank) {
  Shape raised = shape(x);
  require(std::ssize(raised) <= rank, "expected a rank of at most {}, and got {}", rank,
          raised.size());
  raised.insert(raised.begin(), rank - std::ssize(raised), 1);
  return reshape(x, raised);
}

Value Builder::slice(Value x, int64_t axis, int64_t start, const Dim& size, int64_t step) {
  op::Slice slice{Ints(rank(x), 0), Ints(rank(x), 1), shape(x)};
  slice.starts.at(axis) = start;
  slice.steps[axis] = step;
  slice.shape[axis] = size;
  return add(slice, {x});
}

Value Builder::broadcast(Value x, const Shape& shape) {
  return add(op::Broadcast{shape}, {raise_rank(x, std::ssize(shape))});
}

Value Builder::pad(Value x, const Ints& before, const Ints& after, op::PadMode mode,
                   std::optional<Value> value) {
  require(std::ssize(before) == rank(x) && std::ssize(after) == rank(x),
          "expected two pads per axis");
  const auto crop = [&](Value whole) {
    for (int64_t axis = 0; axis < rank(whole); ++axis) {
      const int64_t start = -std::min<int64_t>(before[axis], 0);
      whole =
          slice(whole, axis, start,
                shape(whole)[axis].plus(checked_add(std::min<int64_t>(after[axis], 0), -start)));
    }
    return whole;
  };
  op::Pad pad{before, after, mode};
  for (Ints* amounts : {&pad.before, &pad.after}) {
    for (int64_t& amount : *amounts) {
      require(amount >= -kMaxElements, "the pad {} is out of range", amount);
      amount = std::max<int64_t>(amount, 0);
    }
  }
  // A crop may reach into constant padding; the other modes repeat only what the crop leaves.
  if (mode != op::PadMode::Constant) return add(pad, {crop(x)});
  return crop(add(pad, {x, value ? reshape(*value, {}) : scalar(x, 0)}));
}

Value Builder::gather(Value data, Value indices, int64_t axis) {
  const TensorType result = infer_type(op::Gather{axis}, graph_.types_of({data, indices}));
  const int64_t size = shape(data)[axis].value();
  const Value wrapped =
      apply(ScalarOp::Select, {apply(ScalarOp::Less, indices, 0),
                               apply(ScalarOp::Add, indices, static_cast<double>(size)), indices});
  const Value in_range =
      apply(ScalarOp::And, {apply(ScalarOp::LessEqual, {scalar(wrapped, 0), wrapped}),
                            apply(ScalarOp::Less, wrapped, static_cast<double>(size))});
  check_indices(in_range, size);

  const std::optional<Tensor> known = constant_value(wrapped);
  if (known && known->count() == 1)
    return reshape(slice(data, axis, known->integers()[0], 1), result.shape);
  return add(op::Gather{axis}, {data, wrapped});
}

Value Builder::mean(Value x, const Ints& axes) {
  const Value sum = reduce(ScalarOp::Add, x, axes);
  return apply(ScalarOp::Divide, sum, static_cast<double>(product(permuted(sizes(x), axes))));
}

Value Builder::matmul(Value left, Value right) {
  require(rank(left) >= 1 && rank(right) >= 1, "a matrix product needs operands of rank 1 or more");
  const bool left_is_vector = rank(left) == 1;
  const bool right_is_vector = rank(right) == 1;
  if (right_is_vector) right = reshape(right, {shape(right)[0], 1});
  const int64_t common_rank = std::max(rank(left), rank(right));
  const Value result =
      add(op::MatMul{}, {raise_rank(left, common_rank), raise_rank(right, common_rank)});
  Shape squeezed = shape(result);
  if (left_is_vector) squeezed.erase(squeezed.end() - 2);
  if (right_is_vector) squeezed.pop_back();
  return reshape(result, squeezed);
}

}  // namespace nncc
