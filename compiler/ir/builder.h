#pragma once

#include <string>
#include <unordered_map>

#include "compiler/ir/graph.h"

namespace nncc {

/// Equal constants of up to this many bytes become one node.
constexpr size_t kLargestMergedConstant = 256;

/// The only way in which graphs are made. It infers types, folds constants, drops operators that
/// change nothing and reuses equal nodes, so the value returned need not be a new node.
/// Invalid operands are a UserError.
class Builder {
 public:
  /// The names from the user's model that new nodes are attributed to.
  void set_sources(std::vector<std::string> sources) { sources_ = std::move(sources); }

  Value add(Op op, Values inputs);
  Value input(std::string name, TensorType type);
  Value constant(Tensor value);
  void output(std::string name, Value value) { output({std::move(name), value}); }
  void output(Output output) { graph_.outputs.push_back(std::move(output)); }
  /// A condition that is already known to be false is an error now, rather than at run time.
  void check(Value condition, std::string message);
  /// A check that all of `in_range` is true, about indices into an axis of `size`.
  void check_indices(Value in_range, int64_t size);

  /// The graph, without the nodes that no output or check needs. Inputs always stay.
  Graph finish() &&;

  // These return copies, because adding a node moves the others.
  Node node(Value value) const { return graph_[value]; }
  TensorType type(Value value) const { return graph_[value].type; }
  Shape shape(Value value) const { return graph_[value].type.shape; }
  Ints sizes(Value value) const { return graph_[value].type.sizes(); }
  DType dtype(Value value) const { return graph_[value].type.dtype; }
  int64_t rank(Value value) const { return graph_[value].type.rank(); }
  std::optional<Tensor> constant_value(Value value) const;

  /// A rank-0 constant with the element type of `like`.
  Value scalar(Value like, double value) { return constant(Tensor::scalar(dtype(like), value)); }
  /// Broadcasts as NumPy does.
  Value pointwise(Op op, Values operands);
  Value apply(ScalarOp op, Values operands) {
    return pointwise(op::Elementwise{op}, std::move(operands));
  }
  Value apply(ScalarOp op, Value left, double right) {
    return apply(op, {left, scalar(left, right)});
  }
  Value cast(Value x, DType to) { return add(op::Cast{to}, {x}); }
  Value reshape(Value x, Shape shape) { return add(op::Reshape{std::move(shape)}, {x}); }
  /// Puts axes of size 1 in front until `x` has `rank` axes.
  Value raise_rank(Value x, int64_t rank);
  Value transpose(Value x, Ints order) { return add(op::Transpose{std::move(order)}, {x}); }
  /// Keeps `size` coordinates of one axis.
  Value slice(Value x, int64_t axis, int64_t start, const Dim& size, int64_t step = 1);
  Value broadcast(Value x, const Shape& shape);
  Value concat(Values parts, int64_t axis) { return add(op::Concat{axis}, std::move(parts)); }
  /// Negative amounts crop. In constant mode `value` defaults to zero.
  Value pad(Value x, const Ints& before, const Ints& after,
            op::PadMode mode = op::PadMode::Constant, std::optional<Value> value = std::nullopt);
  /// Negative indices count from the end, and one that is out of range fails the run.
  Value gather(Value data, Value indices, int64_t axis);
  Value reduce(ScalarOp combine, Value x, Ints axes) {
    return add(op::Reduce{combine, std::move(axes)}, {x});
  }
  Value mean(Value x, const Ints& axes);
  /// As numpy.matmul: vectors and broadcast batches included.
  Value matmul(Value left, Value right);

 private:
  Value intern(Node node);

  Graph graph_;
  std::vector<std::string> sources_;
  std::unordered_map<std::string, Value> known_;
};

}  // namespace nncc
