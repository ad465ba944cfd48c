#include "compiler/te/evaluator.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "compiler/te/lanes.h"

namespace nncc::te {
namespace {

template <typename T>
void widen_into(Lanes& lanes, int64_t lane, T value) {
  if constexpr (std::is_integral_v<T>) {
    lanes.integers[lane] = static_cast<int64_t>(value);
  } else {
    lanes.reals[lane] = static_cast<double>(value);
  }
}

/// Steps `point` through the axes in [first, last), but for `skipped`. Returns the outermost axis
/// that changed, or nothing after the last point.
std::optional<int64_t> advance(Ints& point, const Ints& extents, int64_t first, int64_t last,
                               int64_t skipped) {
  for (int64_t axis = last - 1; axis >= first; --axis) {
    if (axis == skipped) continue;
    if (++point[axis] < extents[axis]) return axis;
    point[axis] = 0;
  }
  return std::nullopt;
}

/// Evaluates a stage for up to Lanes::kCapacity coordinates of one axis at a time. A node is
/// computed again only when an axis that it depends on has moved.
class StageEvaluator {
 public:
  StageEvaluator(const Stage& stage, std::span<const Tensor> operands,
                 std::span<const Tensor> stages)
      : stage_(stage),
        operands_(operands),
        stages_(stages),
        sizes_(to_sizes(stage.sizes)),
        extents_(to_sizes(stage.extents())),
        point_(extents_.size(), 0),
        lane_axis_(choose_lane_axis(sizes_)) {
    total_.varies = true;
    if (stage.reduction) {
      identity_ = compile(stage.reduction->identity());
      term_ = compile(stage.reduction->term);
    }
    value_ = compile(stage.value);
  }

  Tensor run() {
    const int64_t count = product(sizes_);
    std::string bytes(count * byte_size(stage_.dtype()), '\0');
    const int64_t length = lane_axis_ < 0 ? 1 : extents_[lane_axis_];
    const Ints strides = dense_strides(sizes_);
    for (int64_t start = 0; count > 0 && start < length; start += Lanes::kCapacity) {
      lanes_ = std::min(Lanes::kCapacity, length - start);
      if (lane_axis_ >= 0) point_[lane_axis_] = start;
      for (std::optional<int64_t> moved = kEverything; moved;
           moved = advance(point_, extents_, 0, stage_.rank(), lane_axis_)) {
        if (stage_.reduction) reduce(*stage_.reduction, *moved);
        store(execute(value_, *moved), strides, bytes);
      }
    }
    return {stage_.dtype(), sizes_, std::move(bytes)};
  }

 private:
  static constexpr int64_t kEverything = -1;

  struct Instruction {
    Expr node;
    std::vector<const Lanes*> args;
    int64_t innermost_axis = kEverything;
    const Tensor* source = nullptr;
    Ints source_strides;
    Lanes result;
  };
  using Tape = std::deque<Instruction>;

  static int64_t choose_lane_axis(const Ints& sizes) {
    if (sizes.empty() || sizes.back() >= 16) return std::ssize(sizes) - 1;
    return std::ranges::max_element(sizes) - sizes.begin();
  }

  Tape compile(const Expr& root) const {
    Tape tape;
    std::unordered_map<const Node*, const Instruction*> compiled;
    for (const Expr& node : post_order(root)) {
      Instruction& instruction = tape.emplace_back(Instruction{.node = node});
      if (node->kind == Kind::Axis) {
        instruction.innermost_axis = node->integer;
        instruction.result.varies = node->integer == lane_axis_;
      } else if (node->kind == Kind::Reduced) {
        instruction.innermost_axis = std::ssize(extents_);
        instruction.result.varies = true;
      } else if (node->is_load()) {
        instruction.source = &(node->source.is_stage ? stages_ : operands_)[node->source.index];
        instruction.source_strides = dense_strides(instruction.source->sizes());
      }
      for (const Expr& arg : node->args) {
        const Instruction& input = *compiled.at(arg.get());
        instruction.args.push_back(&input.result);
        instruction.result.varies = instruction.result.varies || input.result.varies;
        instruction.innermost_axis = std::max(instruction.innermost_axis, input.innermost_axis);
      }
      compiled[node.get()] = &instruction;
    }
    return tape;
  }

  void reduce(const Reduction& reduction, int64_t outermost_moved) {
    const Lanes& identity = execute(identity_, outermost_moved);
    std::fill_n(total_.reals.begin(), lanes_, identity.reals[0]);
    std::fill_n(total_.integers.begin(), lanes_, identity.integers[0]);
    if (element_count(reduction.extents) == 0) return;
    const DType dtype = reduction.term->dtype;
    for (std::optional<int64_t> moved = outermost_moved; moved;
         moved = advance(point_, extents_, stage_.rank(), std::ssize(extents_), lane_axis_)) {
      const std::array<const Lanes*, 2> args = {&total_, &execute(term_, *moved)};
      apply_to_lanes(reduction.combine, dtype, args, total_, lanes_);
    }
    narrow_lanes(dtype, total_, lanes_);
  }

  const Lanes& execute(Tape& tape, int64_t outermost_moved) const {
    for (Instruction& instruction : tape) {
      if (instruction.innermost_axis >= outermost_moved) execute(instruction);
    }
    return tape.back().result;
  }

  void execute(Instruction& instruction) const {
    const Node& node = *instruction.node.get();
    Lanes& result = instruction.result;
    const int64_t count = result.varies ? lanes_ : 1;
    switch (node.kind) {
      case Kind::Literal:
        result.reals[0] = node.real;
        result.integers[0] = node.integer;
        return;
      case Kind::Size:
        bug("a size has no value");
      case Kind::Axis:
        return std::iota(result.integers.begin(), result.integers.begin() + count,
                         point_[node.integer]);
      case Kind::Reduced:
        result = total_;
        return;
      case Kind::Load:
      case Kind::LoadOr:
        return with_storage_type(
            node.dtype, [&]<typename T>(std::type_identity<T>) { load<T>(instruction, count); });
      case Kind::Apply:
        apply_to_lanes(node.op, node.args.back()->dtype, instruction.args, result, count);
        break;
      case Kind::Cast:
        cast_lanes(node.args[0]->dtype, node.dtype, *instruction.args[0], result, count);
        break;
    }
    narrow_lanes(node.dtype, result, count);
  }

  /// Where the lanes of a load are, if they are evenly spaced and all within bounds.
  std::optional<std::pair<int64_t, int64_t>> offset_and_step(const Instruction& instruction,
                                                             int64_t count) const {
    const Ints& sizes = instruction.source->sizes();
    int64_t offset = 0;
    int64_t step = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Lanes& coordinate = *instruction.args[axis];
      if (coordinate.varies && instruction.node->args[axis]->kind != Kind::Axis)
        return std::nullopt;
      if (coordinate.integer(0) < 0 || coordinate.integer(count - 1) >= sizes[axis]) {
        return std::nullopt;
      }
      offset += coordinate.integer(0) * instruction.source_strides[axis];
      if (coordinate.varies) step += instruction.source_strides[axis];
    }
    return std::pair(offset, step);
  }

  template <typename T>
  void load(Instruction& instruction, int64_t count) const {
    const T* elements = instruction.source->elements<T>().data();
    Lanes& result = instruction.result;
    if (const auto run = offset_and_step(instruction, count)) {
      const auto [offset, step] = *run;
      for (int64_t i = 0; i < count; ++i) widen_into(result, i, elements[offset + i * step]);
      return;
    }
    const Ints& sizes = instruction.source->sizes();
    for (int64_t i = 0; i < count; ++i) {
      int64_t offset = 0;
      bool inside = true;
      for (size_t axis = 0; inside && axis < sizes.size(); ++axis) {
        const int64_t coordinate = instruction.args[axis]->integer(i);
        inside = coordinate >= 0 && coordinate < sizes[axis];
        offset += coordinate * instruction.source_strides[axis];
      }
      if (inside) {
        widen_into(result, i, elements[offset]);
      } else {
        ensure(instruction.node->kind == Kind::LoadOr, "a tensor expression reads out of bounds");
        result.reals[i] = instruction.args.back()->real(i);
        result.integers[i] = instruction.args.back()->integer(i);
      }
    }
  }

  void store(const Lanes& values, const Ints& strides, std::string& bytes) const {
    const int64_t offset =
        std::inner_product(strides.begin(), strides.end(), point_.begin(), int64_t{0});
    const int64_t step = lane_axis_ < 0 ? 0 : strides[lane_axis_];
    with_storage_type(stage_.dtype(), [&]<typename T>(std::type_identity<T>) {
      T* elements = reinterpret_cast<T*>(bytes.data()) + offset;
      for (int64_t i = 0; i < lanes_; ++i) {
        if constexpr (std::is_integral_v<T>) {
          elements[i * step] = static_cast<T>(values.integer(i));
        } else {
          elements[i * step] = static_cast<T>(values.real(i));
        }
      }
    });
  }

  const Stage& stage_;
  std::span<const Tensor> operands_;
  std::span<const Tensor> stages_;
  Ints sizes_;
  Ints extents_;
  Ints point_;
  int64_t lane_axis_;
  int64_t lanes_ = 1;
  Tape identity_;
  Tape term_;
  Tape value_;
  Lanes total_;
};

}  // namespace

Tensor evaluate(const Computation& computation, std::span<const Tensor> operands) {
  std::vector<Tensor> results;
  for (const Stage& stage : computation.stages) {
    results.push_back(StageEvaluator(stage, operands, results).run());
  }
  return results.back();
}

}  // namespace nncc::te
