#include "compiler/quantization/lower.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/quantization/knowledge.h"

namespace nncc {
namespace {

using namespace quantization;
using enum ScalarOp;

/// From a Quantize back to the arithmetic that it ends. Real groups are a handful of nodes deep.
constexpr int kDeepestGroup = 16;

class Lowering {
 public:
  explicit Lowering(const Graph& graph) : graph_(graph), known_(graph, builder_) {}

  Graph run() && {
    for (Value old{0}; old.id < graph_.size(); ++old.id) {
      builder_.set_sources(graph_[old].sources);
      known_.add(old, replace(old));
    }
    for (Output output : graph_.outputs) {
      if (!output.quantization) output.quantization = quantization_of(output.value);
      output.value = known_.value(output.value);
      builder_.output(std::move(output));
    }
    for (const Check& check : graph_.checks)
      builder_.check(known_.value(check.condition), check.message);
    return std::move(builder_).finish();
  }

 private:
  /// Of the integers that a Quantize makes, or that a Dequantize reads.
  std::optional<Quantization> quantization_of(Value old) const {
    const Node& node = graph_[old];
    if (node.as<op::Quantize>() == nullptr && node.as<op::Dequantize>() == nullptr)
      return std::nullopt;
    const Tensor* scales = graph_.constant(node.inputs[1]);
    const Tensor* zeros = graph_.constant(node.inputs[2]);
    const auto* quantize = node.as<op::Quantize>();
    if (scales == nullptr || zeros == nullptr || scales->count() == 0 ||
        (quantize != nullptr && quantize->multiplies))
      return std::nullopt;
    const std::vector<double> reals = scales->reals();
    Quantization found{{reals.begin(), reals.end()}, zeros->integers()};
    if (zeros->count() == 1) found.zero_points.assign(reals.size(), int64_t{found.zero_points[0]});
    const Ints& sizes = scales->sizes();
    if (reals.size() > 1) found.axis = std::ranges::find(sizes, scales->count()) - sizes.begin();
    const bool has_one_axis =
        found.axis != std::ssize(sizes) && found.zero_points.size() == reals.size();
    return has_one_axis ? std::optional(found) : std::nullopt;
  }

  std::optional<Value> replace(Value old) {
    const Node& node = graph_[old];
    if (const auto* input = node.as<op::Input>()) {
      op::Input described = *input;
      for (const Value reader : uses_.consumers(old)) {
        if (graph_[reader].as<op::Dequantize>() != nullptr && graph_[reader].inputs[0] == old &&
            !input->quantization)
          described.quantization = quantization_of(reader);
      }
      return builder_.add(described, {});
    }
    if (node.as<op::Cast>() != nullptr && node.type.dtype == DType::Int32)
      return whole_sums(node.inputs[0]);
    const auto* quantize = node.as<op::Quantize>();
    if (quantize == nullptr || quantize->multiplies || !is_byte(node.type.dtype) ||
        graph_[node.inputs[0]].type != TensorType{DType::Float32, node.type.shape})
      return std::nullopt;
    const Encoding encoding =
        Encoding::of(builder_, known_.value(node.inputs[1]), known_.value(node.inputs[2]));
    if (!encoding.is_uniform(builder_)) return std::nullopt;
    return on_integers(node.inputs[0], {encoding, quantize->rounding}, node.sources, 0);
  }

  /// Those of a product whose scales are 1, with no detour through floats.
  std::optional<Value> whole_sums(Value old) {
    const std::optional<Sums>& sums = known_.sums(old);
    const Value one = builder_.constant(Tensor::scalar(DType::Float32, 1));
    return sums && sums->left_scale == one && sums->right_scale == one
               ? std::optional(sums->integers)
               : std::nullopt;
  }

  /// The quantized value of a float, if it can be had from integers.
  std::optional<Value> on_integers(Value old, const Destination& to,
                                   const std::vector<std::string>& sources, int depth) {
    if (depth > kDeepestGroup) return std::nullopt;
    const auto [entry, is_new] = quantized_.try_emplace({old, to});
    if (!is_new) return entry->second;
    const Node& node = graph_[old];
    std::vector<std::string> all = node.sources;
    merge_sources(all, sources);
    builder_.set_sources(all);
    if (const std::optional<Stored> stored = known_.bytes(old);
        stored && stored->encoding == to.encoding)
      return entry->second = stored->integers;
    const std::optional<Value> selected = select_on_integers(node, to, all, depth);
    builder_.set_sources(all);
    return entry->second = selected ? selected : compute_on_integers(old, to);
  }

  /// Quantizing keeps the order of values, so it may come before whatever only picks among them.
  std::optional<Value> select_on_integers(const Node& node, Destination to,
                                          const std::vector<std::string>& sources, int depth) {
    const bool compares = node.applies(Max) || node.applies(Min) || node.as<op::Pool>() != nullptr;
    const bool takes_all = node.applies(Max) || node.applies(Min) ||
                           node.as<op::Concat>() != nullptr || node.as<op::Pad>() != nullptr;
    const std::optional<Tensor> scale = builder_.constant_value(to.encoding.scale);
    const bool keeps_order = scale && scale->reals()[0] > 0;
    if ((!takes_all && !only_selects(node)) || (compares && !keeps_order)) return std::nullopt;
    if (const Tensor* floor = node.applies(Max) ? graph_.constant(node.inputs[1]) : nullptr)
      to.is_rectified |= floor->count() == 1 && floor->reals()[0] >= 0;
    Values inputs;
    for (const Value input : node.inputs) {
      std::optional<Value> integers;
      if (!takes_all && !inputs.empty()) {
        integers = known_.value(input);
      } else if (graph_.constant(input) != nullptr) {
        integers = quantize(builder_, known_.value(input), to.encoding, to.rounding);
      } else {
        integers = on_integers(input, to, sources, depth + 1);
      }
      if (!integers) return std::nullopt;
      inputs.push_back(*integers);
    }
    builder_.set_sources(sources);
    return is_idle_bound(node, inputs.back()) ? inputs[0] : builder_.add(node.op, inputs);
  }

  /// Such as a ReLU where the zero point is the lowest value.
  bool is_idle_bound(const Node& node, Value bound) const {
    const std::optional<Tensor> known = builder_.constant_value(bound);
    if (!known || known->count() != 1) return false;
    return (node.applies(Max) && known->integers()[0] == lowest_integer(known->dtype())) ||
           (node.applies(Min) && known->integers()[0] == highest_integer(known->dtype()));
  }

  std::optional<Value> compute_on_integers(Value old, const Destination& to) {
    const Arithmetic& arithmetic =
        to.rounding == op::Rounding::Away ? kLiteArithmetic : kFloatArithmetic;
    const Node& node = graph_[old];
    if (const std::optional<Stored> x = known_.bytes(old))
      return arithmetic.requantize(builder_, *x, to);
    if (const std::optional<Sums>& sums = known_.sums(old))
      return arithmetic.finish_product(builder_, *sums, to);
    if (node.inputs.empty()) return std::nullopt;
    if (const auto* sum = mean_at(node)) {
      const std::optional<Stored> terms = known_.bytes(graph_[node.inputs[0]].inputs[0]);
      return terms ? std::optional(mean(builder_, *terms, sum->axes, to)) : std::nullopt;
    }
    const std::optional<Stored> x = known_.bytes(node.inputs[0]);
    if (!x) return std::nullopt;
    if (const std::optional<Stored> y = known_.bytes(node.inputs.back());
        y && (node.applies(Add) || node.applies(Subtract) || node.applies(Multiply)))
      return arithmetic.combine(builder_, node.as<op::Elementwise>()->op, *x, *y, to);
    if (const auto* pool = node.as<op::Pool>();
        pool != nullptr && pool->kind != op::PoolKind::Max && product(pool->kernel) <= kMostTerms)
      return arithmetic.average_pool(builder_, *pool, *x, to);
    const auto* softmax = node.as<op::Softmax>();
    if (softmax == nullptr || softmax->logarithm) return std::nullopt;
    return softmax_in_any_order(*x, softmax->axis, to);
  }

  /// The sum that `node` divides by its count. The builder may have made that a product.
  const op::Reduce* mean_at(const Node& node) const {
    if (!node.applies(Divide) && !node.applies(Multiply)) return nullptr;
    const Node& summed = graph_[node.inputs[0]];
    const auto* sum = summed.as<op::Reduce>();
    const Tensor* factor = graph_.constant(node.inputs[1]);
    if (sum == nullptr || sum->combine != Add || factor == nullptr || factor->count() != 1)
      return nullptr;
    const Dim terms = element_count(permuted(graph_[summed.inputs[0]].type.shape, sum->axes));
    if (!terms.is_constant()) return nullptr;
    const int64_t count = terms.value();
    const double divisor = node.applies(Divide) ? factor->reals()[0] : 1 / factor->reals()[0];
    return divisor == static_cast<double>(count) && count > 0 && count <= kMostTerms ? sum
                                                                                     : nullptr;
  }

  /// The powers come from a table of integers, so that the width of a CPU's vectors cannot change
  /// the sum.
  std::optional<Value> softmax_in_any_order(const Stored& x, int64_t axis, const Destination& to) {
    const std::optional<Tensor> scale = builder_.constant_value(x.encoding.scale);
    if (!scale || scale->reals()[0] <= 0) return std::nullopt;
    Ints table;
    for (int distance = 0; distance <= UINT8_MAX; ++distance)
      table.push_back(std::llround(0x1p30 * std::exp(-distance * scale->reals()[0])));
    const Value largest = builder_.cast(builder_.reduce(Max, x.integers, {axis}), DType::Int32);
    const Value distances =
        builder_.apply(Subtract, {largest, builder_.cast(x.integers, DType::Int32)});
    const Value powers =
        builder_.add(op::Gather{0}, {builder_.constant(Tensor::list(table)), distances});
    const Value total = builder_.reduce(Add, powers, {axis});
    const Value step =
        builder_.apply(Multiply, {builder_.cast(total, DType::Float32), to.encoding.scale});
    return quantize(builder_, builder_.cast(powers, DType::Float32), {step, to.encoding.zero},
                    to.rounding);
  }

  /// That int32 can add up.
  static constexpr int64_t kMostTerms = INT32_MAX / 255;

  const Graph& graph_;
  const Uses uses_{graph_};
  Builder builder_;
  Knowledge known_;
  std::map<std::pair<Value, Destination>, std::optional<Value>> quantized_;
};

}  // namespace

Graph lower_quantization(const Graph& graph) {
  const bool is_quantized = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.as<op::Quantize>() != nullptr || node.as<op::Dequantize>() != nullptr;
  });
  return is_quantized ? Lowering(graph).run() : graph;
}

}  // namespace nncc
