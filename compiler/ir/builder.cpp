#include "compiler/ir/builder.h"

#include <algorithm>

#include "compiler/ir/builder/least_sizes.h"
#include "compiler/ir/builder/simplify.h"
#include "compiler/ir/builder/size_folding.h"
#include "compiler/ir/liveness.h"
#include "compiler/ir/text.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Equal for nodes that have the same value. Large constants are told apart by their address.
std::string identity_of(const Node& node) {
  if (const auto* constant = node.as<op::Constant>()) {
    const Tensor& value = constant->value;
    if (!value.is_pending() && is_small_constant(value))
      return fmt::format("{}={}", to_string(node.type), value.bytes());
    return fmt::format("{}@{}", to_string(node.type), value.identity());
  }
  std::string key = to_text(node.op);
  for (const Value input : node.inputs) key += fmt::format(" %{}", input.id);
  return key;
}

}  // namespace

Value Builder::intern(Node node) {
  const auto [entry, is_new] = known_.try_emplace(identity_of(node), Value{graph_.size()});
  if (is_new) graph_.nodes.push_back(std::move(node));
  Budget::spend_on_nodes(
      1, std::ssize(entry->first) + (sources_.empty() ? 0 : std::ssize(sources_[0])));
  if (graph_.constant(entry->second) == nullptr) {
    merge_sources(graph_.nodes[entry->second.id].sources, sources_);
  }
  return entry->second;
}

Value Builder::add(Op op, Values inputs) {
  const bool is_leaf =
      std::holds_alternative<op::Input>(op) || std::holds_alternative<op::Constant>(op);
  require(!is_leaf || inputs.empty(), "{} takes no operands", name_of(op));
  if (!inputs.empty() && std::ranges::any_of(graph_[inputs[0]].type.shape, &Dim::depends_on_data)) {
    for (const auto& [axis, least] : least_sizes(op, graph_.types_of(inputs)))
      inputs[0] = expect_at_least(inputs[0], axis, least);
  }
  TensorType type = infer_type(op, graph_.types_of(inputs));
  if (const auto* forest = std::get_if<op::Forest>(&op)) {
    const std::optional<Tensor> trees = constant_value(inputs[1]);
    const std::optional<Tensor> nodes = constant_value(inputs[2]);
    if (!trees || !nodes) fail("the tables of trees must be constant");
    forest->check_tables(shape(inputs[0])[1].value(), *trees, *nodes, sizes(inputs[3])[0]);
  }
  Node node{std::move(op), std::move(inputs), std::move(type)};
  if (const auto* choose = node.as<op::Choose>(); choose != nullptr && choose->when.is_constant())
    return node.inputs[choose->when == 1 ? 0 : 1];
  if (is_leaf || is_control(node.op)) return intern(std::move(node));
  if (node.type.is_empty()) return empty_value(node.type);
  if (!node.inputs.empty()) {
    if (const std::optional<Value> simpler = simplify(*this, node)) return *simpler;
    if (const std::optional<Value> folded = fold_sizes(*this, node)) return *folded;
  }
  std::vector<Tensor> known;
  for (const Value input : node.inputs) {
    if (const std::optional<Tensor> value = constant_value(input)) known.push_back(*value);
  }
  if (known.size() != node.inputs.size() || node.as<op::Dequantize>() != nullptr ||
      node.as<op::Widen>() != nullptr || !symbols_of(node.op).empty())
    return intern(std::move(node));
  if (std::ranges::all_of(known, is_small_constant))
    return constant(fold(node.op, std::move(known)));
  // Weights that two branches transpose or merge alike stay one constant.
  const std::string identity = identity_of(node);
  if (known_.contains(identity)) return constant(*graph_.constant(known_.at(identity)));
  const Value folded = constant(fold(node.op, std::move(known)));
  known_.emplace(identity, folded);
  return folded;
}

Value Builder::empty_value(const TensorType& type) {
  Ints sizes;
  for (const Dim& size : type.shape) sizes.push_back(size.is_constant() ? size.value() : 1);
  const Value nothing = constant({type.dtype, sizes, {}});
  return type.is_fixed() ? nothing : intern({op::Broadcast{type.shape}, {nothing}, type});
}

Value Builder::input(std::string name, TensorType type) {
  return add(op::Input{std::move(name), std::move(type)}, {});
}

Value Builder::constant(Tensor value) { return add(op::Constant{std::move(value)}, {}); }

std::string Builder::in_source() const {
  return sources_.empty() ? "" : " in " + in_quotes(sources_[0]);
}

void Builder::check(Value condition, std::string message) {
  require(type(condition) == TensorType{DType::Bool, {}}, "a check needs a rank-0 bool");
  if (const std::optional<Formulas> known = known_integers(condition)) {
    const Formula holds = max(known->front(), 1 - guard_);
    if (holds.is_constant()) return require(holds == 1, "{}", message);
    condition = scalar(condition, holds);
  } else {
    condition = add(op::Choose{guard_}, {condition, scalar(condition, 1)});
  }
  graph_.checks.push_back({std::move(message), condition});
}

void Builder::check(const Formula& condition, std::string message) {
  check(integers(DType::Bool, {}, {condition}), std::move(message));
}

void Builder::check_indices(Value in_range, const Dim& size) {
  check(reshape(reduce(ScalarOp::Min, in_range, iota(0, rank(in_range))), {}),
        fmt::format("an index{} is out of range for {}", in_source(),
                    size.is_constant() ? fmt::format("an axis of size {}", size) : "its axis"));
}

Graph Builder::finish() && {
  for (const auto& [name, limit] : limits_) {
    require(used_limits_.contains(name),
            "--limit names {}, which is neither a loop nor a node whose size the data decide",
            in_quotes(name));
  }
  Graph graph = without_dead_nodes(std::exchange(graph_, {}));
  // Only now, so that each constant that is made frees those that it was made from.
  for (const Node& node : graph.nodes) {
    if (const auto* constant = node.as<op::Constant>()) constant->value.bytes();
  }
  return graph;
}

std::optional<Tensor> Builder::constant_value(Value value) const {
  if (const Tensor* tensor = graph_.constant(value)) return *tensor;
  const TensorType& type = graph_[value].type;
  if (type.is_fixed() && type.is_empty()) return Tensor(type.dtype, type.sizes(), {});
  return std::nullopt;
}

Value Builder::integers(DType dtype, const Ints& sizes, Formulas values) {
  if (!std::ranges::all_of(values, &Formula::is_constant))
    return add(op::Sizes{{dtype, to_shape(sizes)}, std::move(values)}, {});
  Ints numbers;
  for (const Formula& value : values) numbers.push_back(value.value());
  return constant(Tensor::of_integers(dtype, sizes, numbers));
}

std::optional<Formulas> Builder::known_integers(Value value) const {
  if (const std::optional<Tensor> known = constant_value(value);
      known && !is_float(known->dtype())) {
    Budget::spend_on_list(known->count());
    const Ints numbers = known->integers();
    return Formulas(numbers.begin(), numbers.end());
  }
  const std::optional<op::Sizes> sizes = as_sizes(graph_[value]);
  return sizes && sizes->denominator == 1 ? std::optional(sizes->numerators) : std::nullopt;
}

Symbol Builder::new_symbol(int64_t lowest, int64_t highest) {
  return {fmt::format("_{}", ++symbols_), lowest, highest};
}

Formula Builder::measure(Value value, int64_t lowest, int64_t highest, const std::string& message) {
  value = reshape(value, {});
  if (const std::optional<Formulas> known = known_integers(value)) {
    const Formula& number = known->front();
    if (number.lowest() >= lowest && number.highest() <= highest) return number;
    if (number.is_constant()) fail("{}", Requirement{number, 0, message}.message_at({}));
  }
  if (dtype(value) != DType::Bool && dtype(value) != DType::Int32)
    value = cast(value, DType::Int64);
  const auto [entry, is_new] = measured_.try_emplace({value, lowest, highest});
  if (!is_new) return entry->second;
  // A symbol with one value would be a constant, and nothing would then need the Measure.
  const Symbol symbol = new_symbol(lowest, std::max(highest, lowest + 1));
  add(op::Measure{symbol, message}, {value});
  if (highest == lowest)
    check(equal(Formula::of(symbol), lowest), "a size is out of range" + in_source());
  return entry->second = min(Formula::of(symbol), highest);
}

Formula Builder::condition(Value value) {
  value = cast(reshape(value, {}), DType::Bool);
  // Where a part is a formula, it may bound a loop.
  if (const Node both = node(value);
      both.applies(ScalarOp::And) &&
      (known_integers(both.inputs[0]) || known_integers(both.inputs[1])))
    return min(condition(both.inputs[0]), condition(both.inputs[1]));
  return measure(value, 0, 1, "a bool is neither 0 nor 1" + in_source());
}

std::optional<Limit> Builder::limit() {
  if (sources_.empty() || !limits_.contains(sources_[0])) return std::nullopt;
  used_limits_.insert(sources_[0]);
  return limits_.at(sources_[0]);
}

std::string Builder::limit_flag() const {
  if (missed_limits_ != nullptr && !sources_.empty()) missed_limits_->insert(sources_[0]);
  return "--limit " + shell_word((sources_.empty() ? "NODE" : sources_[0]) + "=N");
}

Value Builder::expect(Value x, const Shape& shape) {
  const Shape own = type(x).shape;
  const Value result = add(op::Expect{shape}, {x});
  for (size_t axis = 0; axis < own.size() && guard_ == 1; ++axis) {
    if (own[axis].is_constant() == shape[axis].is_constant()) continue;
    const bool is_own_fixed = own[axis].is_constant();
    const Dim& open = is_own_fixed ? shape[axis] : own[axis];
    if (open.depends_on_data()) continue;
    throw UserError(fmt::format("it works only where {} is {}", open.without_ranges(),
                                is_own_fixed ? own[axis] : shape[axis]),
                    "give that size one value, or export the model with it left open");
  }
  return result;
}

Value Builder::expect_at_least(Value x, int64_t axis, int64_t least) {
  Shape wanted = shape(x);
  Dim& size = wanted.at(axis);
  if (!size.depends_on_data() || size.lowest() >= least || size.highest() < least) return x;
  size = max(size, least);
  return add(op::Expect{wanted}, {x});
}

void Builder::reconcile(Values& operands, const Ints& axes) {
  const auto differ = [&](Value a, Value b) { return shape(a) != shape(b); };
  const auto is_fixed = [&](Value value) { return graph_[value].type.is_fixed(); };
  if (std::ranges::all_of(operands, is_fixed) ||
      std::ranges::adjacent_find(operands, differ) == operands.end())
    return;
  // The largest keeps its formulas, so that nothing comes between it and its kernel.
  Values by_size = operands;
  std::ranges::stable_sort(by_size, {},
                           [&](Value x) { return -element_count(shape(x)).highest(); });
  for (const int64_t axis : axes) {
    std::optional<Dim> common;
    for (const Value operand : by_size) {
      const Dim size = shape(operand).at(axis);
      if (size != 1 && (!common || (size.is_constant() && !common->is_constant()))) common = size;
    }
    for (Value& operand : operands) {
      Shape wanted = shape(operand);
      if (!common || wanted[axis] == 1 || wanted[axis].is_constant()) continue;
      wanted[axis] = *common;
      operand = expect(operand, wanted);
    }
  }
}

Value Builder::pointwise(Op op, Values operands) {
  int64_t common_rank = 0;
  for (const Value operand : operands) common_rank = std::max(common_rank, rank(operand));
  for (Value& operand : operands) operand = raise_rank(operand, common_rank);
  reconcile(operands, iota(0, common_rank));
  return add(std::move(op), std::move(operands));
}

Value Builder::reshape(Value x, Shape shape) {
  const Dim before = element_count(graph_[x].type.shape);
  const Dim after = element_count(shape);
  if (before != after && may_equal(before, after)) x = expect(reshape(x, {before}), {after});
  return add(op::Reshape{std::move(shape)}, {x});
}

Value Builder::concat(Values parts, int64_t axis) {
  const auto has_rank_of_first = [&](Value part) { return rank(part) == rank(parts[0]); };
  if (!parts.empty() && std::ranges::all_of(parts, has_rank_of_first)) {
    Ints others = iota(0, rank(parts[0]));
    std::erase(others, axis);
    reconcile(parts, others);
  }
  return add(op::Concat{axis}, std::move(parts));
}

Value Builder::raise_rank(Value x, int64_t rank) {
  Shape raised = shape(x);
  require(std::ssize(raised) <= rank, "expected a rank of at most {}, and got {}", rank,
          raised.size());
  raised.insert(raised.begin(), rank - std::ssize(raised), 1);
  return reshape(x, raised);
}

Value Builder::slice(Value x, int64_t axis, const Formula& start, const Dim& size, int64_t step) {
  axis = normalize_axis(axis, rank(x));
  op::Slice slice{Formulas(rank(x), 0), Ints(rank(x), 1), shape(x)};
  slice.starts[axis] = start;
  slice.steps[axis] = step;
  slice.shape[axis] = size;
  return add(slice, {x});
}

Value Builder::broadcast(Value x, const Shape& shape) {
  x = raise_rank(x, std::ssize(shape));
  Shape kept = this->shape(x);
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    if (kept[axis] != 1 && may_equal(kept[axis], shape[axis])) kept[axis] = shape[axis];
  }
  return add(op::Broadcast{shape}, {expect(x, kept)});
}

Value Builder::pad(Value x, const Ints& before, const Ints& after, op::PadMode mode,
                   std::optional<Value> value) {
  return pad_by(x, {before.begin(), before.end()}, {after.begin(), after.end()}, mode, value);
}

Value Builder::pad_by(Value x, const Formulas& before, const Formulas& after, op::PadMode mode,
                      std::optional<Value> value) {
  require(std::ssize(before) == rank(x) && std::ssize(after) == rank(x),
          "expected two pads per axis");
  op::Pad pad{.mode = mode};
  for (int64_t axis = 0; axis < rank(x); ++axis) {
    for (const Formula& amount : {before[axis], after[axis]})
      require(amount.lowest() >= -kMaxElements, "the pad {} is out of range", amount);
    pad.before.emplace_back(max(before[axis], 0));
    pad.after.emplace_back(max(after[axis], 0));
  }
  const auto crop = [&](Value whole) {
    for (int64_t axis = 0; axis < rank(whole); ++axis) {
      const Formula start = -min(before[axis], 0);
      const Formula size = shape(whole)[axis] + min(after[axis], 0) - start;
      whole = slice(whole, axis, start, size.is_constant() ? size : max(size, 0));
    }
    return whole;
  };
  // A crop may reach into constant padding; the other modes repeat only what the crop leaves.
  if (mode != op::PadMode::Constant) return add(pad, {crop(x)});
  return crop(add(pad, {x, value ? reshape(*value, {}) : scalar(x, 0)}));
}

Value Builder::wrap_indices(Value indices, const Dim& size) {
  const Value wrapped = apply(ScalarOp::Select, {apply(ScalarOp::Less, indices, 0),
                                                 apply(ScalarOp::Add, indices, size), indices});
  check_indices(apply(ScalarOp::And, {apply(ScalarOp::LessEqual, {scalar(wrapped, 0), wrapped}),
                                      apply(ScalarOp::Less, wrapped, size)}),
                size);
  return wrapped;
}

Value Builder::gather(Value data, Value indices, int64_t axis) {
  const TensorType result = infer_type(op::Gather{axis}, graph_.types_of({data, indices}));
  const Value wrapped = wrap_indices(indices, shape(data)[axis]);
  if (element_count(shape(wrapped)) == 1) {
    if (const std::optional<Formulas> known = known_integers(wrapped))
      return reshape(slice(data, axis, known->front(), 1), result.shape);
  }
  return add(op::Gather{axis}, {data, wrapped});
}

Value Builder::mean(Value x, const Ints& axes) {
  const Value sum = reduce(ScalarOp::Add, x, axes);
  return apply(ScalarOp::Divide, sum, element_count(permuted(shape(x), axes)));
}

Value Builder::matmul(Value left, Value right) {
  require(rank(left) >= 1 && rank(right) >= 1, "a matrix product needs operands of rank 1 or more");
  const bool left_is_vector = rank(left) == 1;
  const bool right_is_vector = rank(right) == 1;
  if (right_is_vector) right = reshape(right, {shape(right)[0], 1});
  const int64_t common_rank = std::max(rank(left), rank(right));
  Values factors = {raise_rank(left, common_rank), raise_rank(right, common_rank)};
  reconcile(factors, iota(0, common_rank - 2));
  const Dim depth = shape(factors[1])[common_rank - 2];
  Shape fitting = shape(factors[0]);
  if (may_equal(fitting.back(), depth)) fitting.back() = depth;
  const Value result = add(op::MatMul{}, {expect(factors[0], fitting), factors[1]});
  Shape squeezed = shape(result);
  if (left_is_vector) squeezed.erase(squeezed.end() - 2);
  if (right_is_vector) squeezed.pop_back();
  return reshape(result, squeezed);
}

Value Builder::random(const Shape& shape, uint32_t seed) {
  Formulas names = {draws_++, static_cast<int32_t>(seed)};
  names.insert(names.end(), iterations_.begin(), iterations_.end());
  const Value state = input(std::string(op::Random::kState), op::Random::state_type());
  return reshape(add(op::Random{element_count(shape)},
                     {state, integers(DType::Int32, {std::ssize(names)}, names)}),
                 shape);
}

}  // namespace nncc
