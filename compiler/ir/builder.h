#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>

#include "compiler/ir/graph.h"

namespace nncc {

/// Equal constants that are small become one node.
inline bool is_small_constant(const Tensor& constant) {
  constexpr int64_t kMostBytes = 256;
  return constant.type().bytes() <= kMostBytes;
}

/// Bounds that the user has given on a size that the data decide, or on a loop's iterations.
struct Limit {
  int64_t lowest = 0;
  int64_t highest = 0;
};

/// The only way in which graphs are made. It infers types, folds constants, drops operators that
/// change nothing and reuses equal nodes, so the value returned need not be a new node.
/// Invalid operands are a UserError.
class Builder {
 public:
  /// The names from the user's model that new nodes are attributed to.
  void set_sources(std::vector<std::string> sources) { sources_ = std::move(sources); }
  const std::vector<std::string>& sources() const { return sources_; }
  /// " in 'name'", for a message at run time.
  std::string in_source() const;

  Value add(Op op, Values inputs);
  Value input(std::string name, TensorType type);
  Value constant(Tensor value);
  void output(std::string name, Value value) { output({std::move(name), value}); }
  void output(Output output) { graph_.outputs.push_back(std::move(output)); }
  /// A condition that is already known to be false is an error now, rather than at run time.
  void check(Value condition, std::string message);
  /// The same for a condition that is 1 or 0.
  void check(const Formula& condition, std::string message);
  /// A check that all of `in_range` is true, about indices into an axis of `size`.
  void check_indices(Value in_range, const Dim& size);
  /// New checks count only where `guard` is 1, as those within a branch must.
  void set_guard(Formula guard) { guard_ = std::move(guard); }
  const Formula& guard() const { return guard_; }
  /// For an importer that tries something, and then drops all that it has made since.
  size_t check_count() const { return graph_.checks.size(); }
  void drop_checks_from(size_t count) { graph_.checks.resize(count); }

  /// The graph, without the nodes that no output or check needs. Inputs always stay. A limit that
  /// was never asked for is a UserError.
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
  Value scalar(Value like, const Formula& value) { return integers(dtype(like), {}, {value}); }
  /// A constant, or a Sizes node if it has to be.
  Value integers(DType dtype, const Ints& sizes, Formulas values);
  /// The elements of either of those, if they are whole numbers.
  std::optional<Formulas> known_integers(Value value) const;

  /// With a name of its own.
  Symbol new_symbol(int64_t lowest, int64_t highest);
  /// The value of a tensor of one integer or bool. Out of range, it fails the run with `message`,
  /// in which Requirement::kLeft stands for it.
  Formula measure(Value value, int64_t lowest, int64_t highest, const std::string& message);
  /// 1 if a tensor of one element is not 0.
  Formula condition(Value value);
  /// By the name of a node. `missed` learns each name whose flag is asked for, and may be null.
  void set_limits(std::map<std::string, Limit> limits, std::set<std::string>* missed = nullptr) {
    limits_ = std::move(limits);
    missed_limits_ = missed;
  }
  /// That of the current source, if it has one.
  std::optional<Limit> limit();
  /// The flag that would give it one.
  std::string limit_flag() const;

  /// Where sizes must be equal and their formulas are not, what follows checks that at run time.
  Value expect(Value x, const Shape& shape);
  /// Where the data decide a size that may be below `least`, a run checks that it is not.
  Value expect_at_least(Value x, int64_t axis, int64_t least);
  /// Broadcasts as NumPy does.
  Value pointwise(Op op, Values operands);
  Value apply(ScalarOp op, Values operands) {
    return pointwise(op::Elementwise{op}, std::move(operands));
  }
  Value apply(ScalarOp op, Value left, double right) {
    return apply(op, {left, scalar(left, right)});
  }
  Value apply(ScalarOp op, Value left, const Formula& right) {
    return apply(op, {left, scalar(left, right)});
  }
  Value cast(Value x, DType to) { return add(op::Cast{to}, {x}); }
  Value reshape(Value x, Shape shape);
  /// Puts axes of size 1 in front until `x` has `rank` axes.
  Value raise_rank(Value x, int64_t rank);
  Value transpose(Value x, Ints order) { return add(op::Transpose{std::move(order)}, {x}); }
  /// Keeps `size` coordinates of one axis.
  Value slice(Value x, int64_t axis, const Formula& start, const Dim& size, int64_t step = 1);
  Value broadcast(Value x, const Shape& shape);
  Value concat(Values parts, int64_t axis);
  /// Negative amounts crop. In constant mode `value` defaults to zero.
  Value pad(Value x, const Ints& before, const Ints& after,
            op::PadMode mode = op::PadMode::Constant, std::optional<Value> value = std::nullopt);
  Value pad_by(Value x, const Formulas& before, const Formulas& after,
               op::PadMode mode = op::PadMode::Constant, std::optional<Value> value = std::nullopt);
  /// Negative indices count from the end, and one that is out of range fails the run.
  Value wrap_indices(Value indices, const Dim& size);
  Value gather(Value data, Value indices, int64_t axis);
  Value reduce(ScalarOp combine, Value x, Ints axes) {
    return add(op::Reduce{combine, std::move(axes)}, {x});
  }
  Value mean(Value x, const Ints& axes);
  /// As numpy.matmul: vectors and broadcast batches included.
  Value matmul(Value left, Value right);

  /// Int32 with 24 random bits: others at each call, and in each run and iteration. `seed` is the
  /// model's own.
  Value random(const Shape& shape, uint32_t seed);
  /// Those of the loops whose bodies are being built.
  Formulas& iterations() { return iterations_; }

 private:
  Value intern(Node node);
  Value empty_value(const TensorType& type);
  /// Gives the operands the same formulas for the sizes of `axes` that are not 1.
  void reconcile(Values& operands, const Ints& axes);

  Graph graph_;
  std::vector<std::string> sources_;
  std::unordered_map<std::string, Value> known_;
  Formula guard_ = 1;
  Formulas iterations_;
  int64_t symbols_ = 0;
  int32_t draws_ = 0;
  std::map<std::tuple<Value, int64_t, int64_t>, Formula> measured_;
  std::map<std::string, Limit> limits_;
  std::set<std::string> used_limits_;
  std::set<std::string>* missed_limits_ = nullptr;
};

}  // namespace nncc
