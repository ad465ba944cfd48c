#include "compiler/program/program.h"

#include "compiler/ir/builder.h"
#include "compiler/program/chains.h"
#include "compiler/program/fusion.h"

namespace nncc {
namespace {

/// An irregular anchor needs dense operands. Some others would lose more to scattered channels than
/// a copy costs, though a few channels, as of an image, are cheaper to read where they are.
bool wants_dense_copy(const Node& anchor, const Layout& layout) {
  if (is_irregular(anchor.op)) return !layout.is_dense();
  const bool sweeps_channels = anchor.as<op::Conv>() != nullptr ||
                               anchor.as<op::MatMul>() != nullptr ||
                               anchor.as<op::BlockMatMul>() != nullptr ||
                               anchor.as<op::Pool>() != nullptr || anchor.as<op::Lrn>() != nullptr;
  return sweeps_channels && layout.rank() > 0 && layout.sizes.back() >= 8 &&
         layout.strides.back() > 1;
}

class ProgramBuilder {
 public:
  explicit ProgramBuilder(const Graph& graph)
      : graph_(graph),
        uses_(graph),
        groups_(fuse(graph)),
        destinations_(graph.size()),
        views_(graph.size()) {}

  Program build() && {
    std::vector<View> output_views;
    for (const Output& output : graph_.outputs) {
      const TensorType& type = graph_[output.value].type;
      output_views.push_back(
          new_buffer(type, {.home = Buffer::Home::Output, .port = std::ssize(program_.outputs)}));
      program_.outputs.push_back({output.name, type, output.quantization});
      offer_destination(output.value, output_views.back());
    }
    for (Value value{graph_.size() - 1}; value.id >= 0; --value.id) pass_destination_on(value);
    for (Value value{0}; value.id < graph_.size(); ++value.id) {
      if (!needs_kernel(graph_[value])) {
        views_[value.id] = make_view(value);
      } else if (const auto group = groups_.find(value); group != groups_.end()) {
        views_[value.id] = add_kernel(value, group->second);
      }
    }
    for (size_t i = 0; i < output_views.size(); ++i)
      move_to(graph_.outputs[i].value, output_views[i]);
    for (const Check& check : graph_.checks) {
      program_.assertions.push_back({check.message, views_[check.condition.id]});
    }
    chain_attention(program_);
    return std::move(program_);
  }

 private:
  View new_buffer(const TensorType& type, Buffer buffer = {}) {
    buffer.bytes = type.bytes();
    program_.buffers.push_back(std::move(buffer));
    return {std::ssize(program_.buffers) - 1, 0, Layout::dense(type.dtype, type.sizes())};
  }

  /// Vector stores need adjacent elements; anything else is better done by a copy.
  void offer_destination(Value value, const std::optional<View>& view) {
    if (destinations_[value.id] || !view) return;
    const Layout& layout = view->layout;
    if (is_irregular(graph_[value].op) ? layout.is_dense() : layout.inner_stride() == 1)
      destinations_[value.id] = view;
  }

  View destination(Value value) {
    std::optional<View>& view = destinations_[value.id];
    if (!view) view = new_buffer(graph_[value].type);
    return *view;
  }

  /// Where each input of a concat belongs.
  std::vector<View> concat_slots(Value value, int64_t axis, const View& whole) const {
    Ints starts(whole.layout.rank(), 0);
    std::vector<View> slots;
    for (const Value input : graph_[value].inputs) {
      const Ints sizes = graph_[input].type.sizes();
      slots.push_back(whole.sliced(starts, Ints(sizes.size(), 1), sizes));
      starts[axis] += sizes[axis];
    }
    return slots;
  }

  /// Where a concat's inputs are bound to lie side by side already, because a later concat has them
  /// in the same order. So a DenseNet block shares one buffer.
  std::optional<View> adjacent_destinations(Value value, int64_t axis) const {
    const Values& inputs = graph_[value].inputs;
    const std::optional<View>& first = destinations_[inputs[0].id];
    if (!first) return std::nullopt;
    View whole = *first;
    whole.layout.sizes = graph_[value].type.sizes();
    const bool are_adjacent = whole.layout.strides[axis] != 0 &&
                              std::ranges::equal(inputs, concat_slots(value, axis, whole),
                                                 [&](Value input, const View& slot) {
                                                   return destinations_[input.id] == slot;
                                                 });
    return are_adjacent ? std::optional(whole) : std::nullopt;
  }

  /// A reshape of a transposed product, which can write its rows where that needs them.
  bool joins_heads(const Node& node) const {
    if (node.as<op::Reshape>() == nullptr) return false;
    const Node& moved = graph_[node.inputs[0]];
    const auto* transpose = moved.as<op::Transpose>();
    if (transpose == nullptr || transpose->order.back() != moved.type.rank() - 1) return false;
    Value source = moved.inputs[0];
    if (graph_[source].as<op::Reshape>() != nullptr) source = graph_[source].inputs[0];
    const auto group = groups_.find(source);
    const std::optional<Value> anchor =
        group != groups_.end() ? group->second.anchor : std::nullopt;
    return anchor && graph_[*anchor].as<op::MatMul>() != nullptr;
  }

  void pass_destination_on(Value value) {
    const Node& node = graph_[value];
    if (joins_heads(node)) destination(value);
    const std::optional<View> view = destinations_[value.id];
    if (const auto* concat = node.as<op::Concat>()) {
      offer_destination(value, adjacent_destinations(value, concat->axis));
      const std::vector<View> slots = concat_slots(value, concat->axis, destination(value));
      for (size_t i = 0; i < slots.size(); ++i) offer_destination(node.inputs[i], slots[i]);
    } else if (view && node.as<op::Reshape>() != nullptr) {
      offer_destination(node.inputs[0], view->reshaped(graph_[node.inputs[0]].type.sizes()));
    } else if (const auto* transpose = node.as<op::Transpose>(); view && transpose != nullptr) {
      offer_destination(node.inputs[0], view->transposed(inverse_permutation(transpose->order)));
    }
  }

  View make_view(Value value) {
    const Node& node = graph_[value];
    if (const auto* input = node.as<op::Input>()) {
      program_.inputs.push_back({input->name, input->type, input->quantization});
      return new_buffer(node.type,
                        {.home = Buffer::Home::Input, .port = std::ssize(program_.inputs) - 1});
    }
    if (const Tensor* constant = graph_.constant(value)) {
      return new_buffer(node.type, {.home = Buffer::Home::Constant, .constant = *constant});
    }
    if (const auto* concat = node.as<op::Concat>()) {
      const std::vector<View> slots = concat_slots(value, concat->axis, destination(value));
      for (size_t i = 0; i < slots.size(); ++i) move_to(node.inputs[i], slots[i]);
      return destination(value);
    }
    if (const auto* conversion = node.as<op::FromPixels>()) return view_pixels(value, *conversion);
    const View& input = views_[node.inputs[0].id];
    const Ints sizes = node.type.sizes();
    if (const auto* transpose = node.as<op::Transpose>()) return input.transposed(transpose->order);
    if (const auto* slice = node.as<op::Slice>())
      return input.sliced(slice->starts, slice->steps, sizes);
    if (node.as<op::BitCast>() != nullptr)
      return {input.buffer, input.byte_offset, {node.type.dtype, sizes, input.layout.strides}};
    if (node.as<op::Broadcast>() != nullptr) return input.broadcast(sizes);
    return reshape(node.inputs[0], sizes);
  }

  /// A convolution converts pixels as it pads them, so for one the view stands for floats that are
  /// not there. Any other reader gets a converted copy.
  View view_pixels(Value value, const op::FromPixels& conversion) {
    const Node& node = graph_[value];
    const Value source = node.inputs[0];
    require(graph_[source].as<op::Input>() != nullptr && uses_.only_consumer(source) == value,
            "from_pixels must be the only reader of an input");
    View view = views_[source.id];
    program_.inputs[program_.buffers[view.buffer].port].pixel_format = conversion.format;
    view.layout = Layout::dense(node.type.dtype, node.type.sizes());
    if (const std::optional<Value> reader = uses_.only_consumer(value)) {
      const auto* conv = graph_[*reader].as<op::Conv>();
      if (conv != nullptr && conv->groups == 1 && graph_[*reader].inputs[1] != value) return view;
    }
    Kernel copy = make_copy(value, view, new_buffer(node.type));
    convert_pixels_in(copy, conversion);
    return program_.kernels.emplace_back(std::move(copy)).result;
  }

  void convert_pixels_in(Kernel& kernel, const op::FromPixels& conversion) {
    const int64_t port = program_.buffers[kernel.operands[0].buffer].port;
    kernel.operands.push_back(
        new_buffer({DType::Int32, {}}, {.home = Buffer::Home::RowPadding, .port = port}));
    kernel.workload.operands.push_back({kernel.operands.back().layout});
    kernel.workload.pixels = conversion;
  }

  View reshape(Value value, const Ints& sizes) {
    if (const std::optional<View> view = views_[value.id].reshaped(sizes)) return *view;
    std::optional<View>& target = destinations_[value.id];
    if (!target || !target->reshaped(sizes)) target = new_buffer(graph_[value].type);
    relocate(value, *target);
    return reshape(value, sizes);
  }

  Kernel make_copy(Value value, const View& source, const View& target) const {
    const Layout& layout = target.layout;
    const te::Expr element = te::load(te::operand(0), layout.dtype, te::axes(layout.rank()));
    const Workload copy{.operands = {{source.layout}},
                        .result = layout,
                        .computation = te::single_stage({layout.sizes, element})};
    return {copy, {source}, target, value, graph_[value].sources};
  }

  void move_to(Value value, const View& target) {
    if (views_[value.id] != target && target.layout.count() > 0)
      program_.kernels.push_back(make_copy(value, views_[value.id], target));
  }

  /// Copies a value, and has all later kernels read the copy.
  void relocate(Value value, const View& target) {
    move_to(value, target);
    views_[value.id] = target;
  }

  View add_kernel(Value value, const FusionGroup& group) {
    Kernel kernel{.result = destination(value), .value = value};
    Workload& workload = kernel.workload;
    if (group.anchor) {
      const Node& anchor = graph_[*group.anchor];
      workload.anchor = anchor.op;
      workload.anchor_operands = std::ssize(anchor.inputs);
      for (const Value input : anchor.inputs) {
        if (wants_dense_copy(anchor, views_[input.id].layout)) {
          relocate(input, new_buffer(graph_[input].type));
        }
      }
    }
    FusedComputation fused = lower_group(graph_, group);
    workload.computation = std::move(fused.computation);
    workload.result = kernel.result.layout;
    for (const Value operand : fused.operands) {
      // Each use of a small constant has its own copy. The layout of the weights would otherwise
      // depend on which of them happen to be equal.
      const Tensor* constant = graph_.constant(operand);
      const bool is_small =
          constant != nullptr && constant->bytes().size() <= kLargestMergedConstant;
      kernel.operands.push_back(is_small ? make_view(operand) : views_[operand.id]);
      workload.operands.push_back({views_[operand.id].layout, constant != nullptr});
    }
    if (workload.is_integer_product() && workload.operands[1].is_constant)
      workload.operands[1].bounds = WeightBounds::of(*graph_.constant(fused.operands[1]));
    if (group.anchor && program_.buffers[kernel.operands[0].buffer].home == Buffer::Home::Input) {
      if (const auto* conversion = graph_[fused.operands[0]].as<op::FromPixels>())
        convert_pixels_in(kernel, *conversion);
    }

    for (const Value node : group.nodes) merge_sources(kernel.sources, graph_[node].sources);
    program_.kernels.push_back(std::move(kernel));
    return program_.kernels.back().result;
  }

  const Graph& graph_;
  const Uses uses_;
  std::map<Value, FusionGroup> groups_;
  /// Where a value would best be written, because it ends up there anyway.
  std::vector<std::optional<View>> destinations_;
  std::vector<View> views_;
  Program program_;
};

}  // namespace

Program make_program(const Graph& graph) { return ProgramBuilder(graph).build(); }

}  // namespace nncc
