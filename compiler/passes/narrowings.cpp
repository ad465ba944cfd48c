#include "compiler/passes/narrowings.h"

#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// Every old value is mapped to one of its own type, so a narrow one is behind a conversion, which
/// readers that are narrow themselves look through.
class Narrower {
 public:
  Narrower(Rewriter& rewriter, const Graph& graph)
      : rewriter_(rewriter), builder_(rewriter.builder()), graph_(graph) {}

  Value rebuild(Value old, const Narrowing& narrowing) {
    const Node& node = graph_[old];
    Values inputs = rewriter_.mapped_inputs(old);
    const bool is_conv = node.as<op::Conv>() != nullptr;
    Op op = node.op;
    if (narrowing.computes && node.applies(ScalarOp::Divide)) {
      op = op::Elementwise{ScalarOp::Multiply};
      inputs[1] = builder_.apply(ScalarOp::Divide, {builder_.scalar(inputs[1], 1), inputs[1]});
    }
    if (narrowing.computes) {
      // Of the operators with tables, only the data become narrow.
      const size_t count = node.as<op::Resize>() != nullptr ? 1 : inputs.size();
      for (size_t i = 0; i < count; ++i)
        inputs[i] = is_conv && i == 0 ? as_stored(inputs[i]) : narrow(inputs[i]);
    } else if (narrowing.has_narrow_weights && is_conv) {
      // The type tells Winograd's method that it may round its own weights too.
      inputs = {as_stored(inputs[0]), narrow(inputs[1])};
    } else if (narrowing.has_narrow_weights) {
      Value& weights = inputs[node.as<op::Gather>() != nullptr ? 0 : 1];
      weights = builder_.add(op::Widen{}, {narrow(weights)});
    }
    const Value result = builder_.add(op, inputs);
    if (narrowing.is_stored) return builder_.add(op::Widen{}, {narrow(result)});
    // A Cast is fused into this node's kernel, where it costs nothing if that computes in float32.
    return builder_.cast(result, node.type.dtype);
  }

 private:
  Value narrow(Value value) {
    if (builder_.dtype(value) != DType::Float32) return value;
    const Node node = builder_.node(value);
    const bool is_widened =
        node.as<op::Cast>() != nullptr && builder_.dtype(node.inputs[0]) == DType::Float16;
    return is_widened ? node.inputs[0] : builder_.add(op::Narrow{}, {value});
  }

  /// A convolution narrows an input of float32 as it pads it.
  Value as_stored(Value value) {
    return builder_.node(value).as<op::Widen>() != nullptr ? narrow(value) : value;
  }

  Rewriter& rewriter_;
  Builder& builder_;
  const Graph& graph_;
};

}  // namespace

Graph apply_narrowings(const Graph& graph, std::span<const Narrowing> narrowings) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Narrowing& narrowing = narrowings[old.id];
    if (!narrowing.computes && !narrowing.has_narrow_weights && !narrowing.is_stored)
      return std::nullopt;
    return Narrower(rewriter, graph).rebuild(old, narrowing);
  });
}

}  // namespace nncc
