#include <algorithm>

#include "compiler/fusion/needs_kernel.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/hand_made.h"
#include "compiler/program/chains.h"
#include "compiler/program/destinations.h"
#include "compiler/program/in_place.h"
#include "compiler/program/state_updates.h"
#include "support/text.h"

namespace nncc {
namespace {

/// An irregular anchor needs dense operands. Some others would lose more to scattered channels than
/// a copy costs, though a few channels, as of an image, are cheaper to read where they are. A
/// matmul packs a right matrix anyway if that is transposed, or if its columns are of an open
/// number.
bool wants_dense_copy(const Node& anchor, Value operand, const Layout& layout) {
  if (is_irregular(anchor.op)) return !layout.is_dense();
  if (anchor.as<op::MatMul>() != nullptr && operand != anchor.inputs[0] &&
      layout.strides.end()[-2] == 1)
    return false;
  const bool sweeps_channels = anchor.as<op::Conv>() != nullptr ||
                               anchor.as<op::MatMul>() != nullptr ||
                               anchor.as<op::BlockMatMul>() != nullptr ||
                               anchor.as<op::Pool>() != nullptr || anchor.as<op::Lrn>() != nullptr;
  return sweeps_channels && layout.rank() > 0 && layout.sizes.back().is_constant() &&
         layout.sizes.back().value() >= 8 && layout.strides.back().highest() > 1;
}

/// The graph has let larger tensors pass that might be the scores of an attention.
void check_stored_tensors(const Program& program) {
  for (const Kernel& kernel : program.kernels) {
    in_context(kernel.title(), [&] {
      check_limits(kernel.result.layout.type());
      // Attention reads only strips of what is broadcast to its scores.
      if (kernel.workload.is_attention()) return;
      for (const View& view : kernel.operands) check_limits(view.layout.type());
    });
  }
}

class ProgramBuilder {
 public:
  ProgramBuilder(const Graph& graph, Joining joining)
      : graph_(graph), joining_(joining), views_(graph.size()) {
    for (const Check& check : graph.checks) checks_.emplace(check.condition, check.message);
  }

  Program build() && {
    std::vector<View> targets;
    for (const Output& output : graph_.outputs)
      targets.push_back(output.feeds ? add_state(output) : add_output(output));
    destinations_.pass_on_to_producers();
    for (const Value value : regions_.body_of(std::nullopt)) add_node(value);
    place_ = {};
    std::vector<std::pair<Value, View>> next_states;
    for (size_t i = 0; i < targets.size(); ++i) {
      const Output& output = graph_.outputs[i];
      if (output.feeds) next_states.emplace_back(output.value, targets[i]);
      if (!output.feeds) move_to(output.value, targets[i]);
    }
    carry(next_states);
    enter_place();
    // First, since it moves reads to later.
    program_.joining = joining_;
    if (joining_ == Joining::Any) join_attention(program_);
    update_in_place(program_);
    check_stored_tensors(program_);
    return std::move(program_);
  }

 private:
  View add_output(const Output& output) {
    const TensorType& type = graph_[output.value].type;
    in_context("output " + in_quotes(output.name), [&] { check_limits(type); });
    const View view = program_.add_buffer(
        type, {.home = Buffer::Home::Output, .port = std::ssize(program_.outputs)});
    program_.outputs.push_back(
        {output.name, type, output.quantization, std::nullopt, output.labels});
    destinations_.offer(output.value, view, {});
    return view;
  }

  /// Returns where its next value belongs.
  View add_state(const Output& output) {
    const std::vector<op::Input> inputs = graph_.inputs();
    const auto input = std::ranges::find(inputs, output.feeds, &op::Input::name);
    const Value old{std::ranges::find_if(graph_.nodes,
                                         [&](const Node& node) {
                                           const auto* own = node.as<op::Input>();
                                           return own != nullptr && own->name == input->name;
                                         }) -
                    graph_.nodes.begin()};
    const Shape& next_sizes = graph_[output.value].type.shape;
    TensorType room = input->type;
    for (size_t axis = 0; axis < next_sizes.size(); ++axis)
      room.shape[axis] = std::max(room.shape[axis].highest(), next_sizes[axis].highest());
    check_limits(room);
    const View whole = program_.add_buffer(
        room, {.home = Buffer::Home::State, .constant = input->initial.value_or(Tensor())});
    const auto corner = [&](const Shape& sizes) {
      return whole.sliced(Formulas(sizes.size(), 0), Ints(sizes.size(), 1), sizes);
    };
    program_.states.push_back({views_[old.id] = corner(input->type.shape), room.sizes(), next_sizes,
                               *input, input - inputs.begin(), &output - graph_.outputs.data()});
    if (can_update_in_place(graph_, uses_, regions_, output.value, old))
      destinations_.offer(output.value, corner(next_sizes), {});
    return corner(next_sizes);
  }

  void add_node(Value value) {
    const Node& node = graph_[value];
    place_ = regions_.place_of(value);
    relocated_.clear();
    const std::string source = node.sources.empty() ? "" : " in " + in_quotes(node.sources[0]);
    for (Requirement requirement : requirements_of(node.op, graph_.types_of(node.inputs))) {
      requirement.message += source;
      emit({.action = std::move(requirement)});
    }
    const auto* sizes = node.as<op::Sizes>();
    const auto check = checks_.find(value);
    if (sizes != nullptr && check != checks_.end()) {
      emit({.action = Requirement{1, sizes->numerators[0], check->second}});
      if (uses_.consumers(value).empty() &&
          std::ranges::count(graph_.outputs, value, &Output::value) == 0)
        return;
    }
    if (is_control(node.op)) {
      add_control(value);
    } else if (!needs_kernel(node)) {
      views_[value.id] = make_view(value);
    } else if (const auto group = groups_.find(value); group != groups_.end()) {
      views_[value.id] = add_kernel(value, group->second);
    }
    if (sizes == nullptr && check != checks_.end())
      emit({.action = statement::Measure{{"", 1, 1}, view_of(value), check->second}});
  }

  /// The other nodes of a loop get their views from its EndLoop.
  void add_control(Value value) {
    const Node& node = graph_[value];
    if (const auto* measure = node.as<op::Measure>()) {
      emit({.action =
                statement::Measure{measure->symbol, view_of(node.inputs[0]), measure->message}});
    } else if (const auto* choose = node.as<op::Choose>()) {
      const View target = views_[value.id] = destinations_.of(value);
      for (const int side : {0, 1}) {
        place_.push_back({.when = side == 0 ? choose->when : 1 - choose->when});
        move_to(node.inputs[side], target);
        place_.pop_back();
      }
    } else if (node.as<op::EndLoop>() != nullptr) {
      add_loop(value);
    }
  }

  /// Whatever the sizes of `value` are, it lies densely at the start of `buffer`.
  View at_start_of(int64_t buffer, Value value) {
    const TensorType& type = graph_[value].type;
    int64_t& bytes = program_.buffers[buffer].bytes;
    bytes = std::max(bytes, type.bytes());
    return {buffer, 0, Layout::dense(type.dtype, type.shape)};
  }

  void add_loop(Value value) {
    const Node& end = graph_[value];
    const op::EndLoop& attributes = *end.as<op::EndLoop>();
    const Value loop = end.inputs[0];
    std::vector<std::pair<Value, View>> next_values;
    for (int64_t i = 0; i < attributes.carried; ++i) {
      const Value carried = end.inputs[1 + i];
      if (carried == loop) continue;
      const int64_t buffer =
          (views_[carried.id] = program_.add_buffer(graph_[carried].type)).buffer;
      const Value initial = graph_[carried].inputs[1];
      const Value next = end.inputs[attributes.operand_of(i)];
      move_to(initial, at_start_of(buffer, initial));
      next_values.emplace_back(next, at_start_of(buffer, next));
    }
    const op::Loop& head = *graph_[loop].as<op::Loop>();
    emit({.action = statement::BeginLoop{head.symbol, head.count}});
    const Place outside = place_;
    const Place body = entered_ = inside(outside, {loop});
    add_iteration(loop, body, attributes.when);
    for (const Value result : uses_.consumers(value)) {
      const int64_t index = graph_[result].as<op::LoopResult>()->index;
      const bool is_stack = index >= attributes.carried;
      if (is_stack)
        move_to(end.inputs[attributes.operand_of(index)], destinations_.stack_row(result));
      views_[result.id] = is_stack ? destinations_.of(result)
                                   : at_start_of(views_[end.inputs[1 + index].id].buffer, result);
    }
    carry(next_values);
    place_ = outside;
    enter_place();
  }

  void add_iteration(Value loop, const Place& body, const Formula& when) {
    const Values& nodes = regions_.body_of(loop);
    const auto rest = std::ranges::upper_bound(nodes, regions_.last_definition(when));
    std::for_each(nodes.begin(), rest, [&](Value value) { add_node(value); });
    place_ = body;
    if (when != 1) emit({.action = statement::While{when}});
    std::for_each(rest, nodes.end(), [&](Value value) { add_node(value); });
    place_ = body;
    relocated_.clear();
  }

  /// Moves values all at once: one may lie where another goes.
  void carry(const std::vector<std::pair<Value, View>>& moves) {
    std::vector<View> sources;
    for (const auto& [value, target] : moves) {
      View& source = sources.emplace_back(view_of(value));
      const bool is_in_the_way =
          source != target && std::ranges::any_of(moves, [&](const auto& move) {
            return move.second.buffer == source.buffer;
          });
      if (is_in_the_way && source.layout.count() != 0)
        source = emit(make_copy(value, source, program_.add_buffer(graph_[value].type)));
    }
    for (size_t i = 0; i < moves.size(); ++i) {
      if (sources[i] == moves[i].second || sources[i].layout.count() == 0) continue;
      emit(make_copy(moves[i].first, sources[i], moves[i].second));
      program_.kernels.back().carries = true;
    }
  }

  /// Ends and begins conditions, until what comes next runs at `place_`.
  void enter_place() {
    const auto kept = std::ranges::mismatch(entered_, place_).in1 - entered_.begin();
    const int64_t position = std::ssize(program_.kernels);
    for (; std::ssize(entered_) > kept; entered_.pop_back())
      program_.statements.push_back({position, statement::End{}});
    for (const Scope& scope : std::span(place_).subspan(kept))
      program_.statements.push_back(
          {position, statement::BeginIf{entered_.emplace_back(scope).when}});
  }

  void emit(Statement statement) {
    enter_place();
    statement.position = std::ssize(program_.kernels);
    program_.statements.push_back(std::move(statement));
  }

  View emit(Kernel kernel) {
    enter_place();
    kernel.is_in_loop =
        std::ranges::any_of(place_, [](const Scope& scope) { return scope.loop.has_value(); });
    return program_.kernels.emplace_back(std::move(kernel)).result;
  }

  const View& view_of(Value value) const {
    return relocated_.contains(value) ? relocated_.at(value) : views_[value.id];
  }

  View make_view(Value value) {
    const Node& node = graph_[value];
    if (const auto* input = node.as<op::Input>()) {
      if (graph_.is_state(*input)) return views_[value.id];
      program_.inputs.push_back({input->name, input->type, input->quantization});
      return program_.add_buffer(
          node.type, {.home = Buffer::Home::Input, .port = std::ssize(program_.inputs) - 1});
    }
    if (const Tensor* constant = graph_.constant(value))
      return program_.add_buffer(node.type,
                                 {.home = Buffer::Home::Constant, .constant = *constant});
    if (node.as<op::Concat>() != nullptr) {
      const std::vector<View> slots = destinations_.concat_slots(value);
      for (size_t i = 0; i < slots.size(); ++i) move_to(node.inputs[i], slots[i]);
      return destinations_.of(value);
    }
    if (const auto* conversion = node.as<op::FromPixels>()) return view_pixels(value, *conversion);
    const View& input = view_of(node.inputs[0]);
    const Shape& sizes = node.type.shape;
    if (const auto* transpose = node.as<op::Transpose>()) return input.transposed(transpose->order);
    if (const auto* slice = node.as<op::Slice>())
      return input.sliced(slice->starts, slice->steps, sizes);
    if (node.as<op::Reshape>() != nullptr) return reshape(node.inputs[0], sizes);
    if (node.as<op::Expect>() != nullptr && input.layout.is_dense())
      return {input.buffer, input.byte_offset, Layout::dense(node.type.dtype, sizes)};
    return {input.buffer, input.byte_offset,
            Layout::strided(node.type.dtype, sizes, input.layout.strides)};
  }

  /// A convolution converts plain pixels as it pads them, so for one the view stands for floats
  /// that are not there. Anything else takes a kernel.
  View view_pixels(Value value, const op::FromPixels& conversion) {
    const Node& node = graph_[value];
    std::vector<View> planes;
    for (const Value source : node.inputs) {
      require(graph_[source].as<op::Input>() != nullptr && uses_.only_consumer(source) == value,
              "from_pixels must be the only reader of its inputs");
      planes.push_back(views_[source.id]);
      program_.inputs[port_of(planes.back())].pixel_format = conversion.format;
    }
    program_.inputs[port_of(planes[0])].conversion = conversion;
    if (conversion.is_direct()) planes[0].layout = Layout::dense(node.type.dtype, node.type.shape);
    if (const std::optional<Value> reader = uses_.only_consumer(value);
        reader && conversion.is_direct() && joining_ == Joining::Any) {
      const auto* conv = graph_[*reader].as<op::Conv>();
      if (conv != nullptr && conv->groups == 1 && graph_[*reader].inputs[1] != value)
        return planes[0];
    }
    const std::optional<View>& offered = destinations_.offered(value);
    Kernel kernel = make_copy(
        value, planes[0],
        offered && offered->layout.is_dense() ? *offered : program_.add_buffer(node.type));
    kernel.workload.kind = Workload::Kind::Pixels;
    if (!conversion.is_direct())
      kernel.workload.computation = conversion.lower(graph_.types_of(node.inputs), node.type);
    for (const View& plane : std::span(planes).subspan(1)) add_operand(kernel, plane);
    convert_pixels_in(kernel, conversion);
    return emit(std::move(kernel));
  }

  int64_t port_of(const View& view) const { return program_.buffers[view.buffer].port; }

  static void add_operand(Kernel& kernel, const View& view) {
    kernel.operands.push_back(view);
    kernel.workload.operands.push_back({view.layout});
  }

  void convert_pixels_in(Kernel& kernel, const op::FromPixels& conversion) {
    for (size_t plane = 0; plane < conversion.layout().planes.size(); ++plane) {
      const Buffer padding{.home = Buffer::Home::RowPadding,
                           .port = port_of(kernel.operands[plane])};
      add_operand(kernel, program_.add_buffer({DType::Int32, {}}, padding));
    }
    kernel.workload.pixels = conversion;
  }

  View reshape(Value value, const Shape& sizes) {
    if (const std::optional<View> view = view_of(value).reshaped(sizes)) return *view;
    const std::optional<View>& offered = destinations_.offered(value);
    const bool suits = offered && offered->reshaped(sizes) && place_ == regions_.place_of(value);
    relocate(value, suits ? *offered : program_.add_buffer(graph_[value].type));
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
    if (view_of(value) != target && target.layout.count() != 0)
      emit(make_copy(value, view_of(value), target));
  }

  /// Copies a value, and has later kernels read the copy if it is made whenever the value is.
  void relocate(Value value, const View& target) {
    move_to(value, target);
    const Node& node = graph_[value];
    const bool lasts = place_ == regions_.place_of(value) && node.as<op::Carried>() == nullptr;
    (lasts ? views_[value.id] : relocated_[value]) = target;
  }

  View add_kernel(Value value, const FusionGroup& group) {
    Kernel kernel{.result = destinations_.of(value), .value = value};
    Workload& workload = kernel.workload;
    if (group.anchor) {
      const Node& anchor = graph_[*group.anchor];
      workload.set_anchor(anchor.op, std::ssize(anchor.inputs));
      for (const Value read : anchor.inputs) {
        const Value input = stored_form(graph_, group, read);
        if (wants_dense_copy(anchor, read, view_of(input).layout))
          relocate(input, program_.add_buffer(graph_[input].type));
      }
    }
    FusedComputation fused = lower_group(graph_, group);
    workload.computation = std::move(fused.computation);
    workload.needs_denormals = group.needs_denormals;
    workload.can_overflow = group.can_overflow;
    workload.result = kernel.result.layout;
    for (const Value operand : fused.operands) {
      // Each use of a small constant has its own copy. The layout of the weights would otherwise
      // depend on which of them happen to be equal.
      const Tensor* constant = graph_.constant(operand);
      const bool is_small = constant != nullptr && is_small_constant(*constant);
      kernel.operands.push_back(is_small ? make_view(operand) : view_of(operand));
      workload.operands.push_back({view_of(operand).layout, constant != nullptr});
    }
    if (workload.anchor_as<op::Conv>() != nullptr && workload.operands[1].is_constant) {
      const Tensor& weights = *graph_.constant(fused.operands[1]);
      if (workload.is_integer_product()) workload.operands[1].bounds = WeightBounds::of(weights);
      workload.operands[1].is_hand_made = has_hand_made_filter(weights);
    }
    if (workload.anchor_operands > 0 &&
        program_.buffers[kernel.operands[0].buffer].home == Buffer::Home::Input) {
      if (const auto* conversion = graph_[fused.operands[0]].as<op::FromPixels>())
        convert_pixels_in(kernel, *conversion);
    }

    for (const Value node : group.nodes) merge_sources(kernel.sources, graph_[node].sources);
    return emit(std::move(kernel));
  }

  const Graph& graph_;
  Joining joining_;
  const Uses uses_{graph_};
  const Regions regions_{graph_};
  const std::map<Value, FusionGroup> groups_ = fuse(graph_, regions_, joining_);
  std::map<Value, std::string> checks_;
  Program program_;
  Destinations destinations_{graph_, regions_, groups_, program_};
  std::vector<View> views_;
  /// Copies that serve only the current node.
  std::map<Value, View> relocated_;
  /// Where what is being made belongs, and where the statements so far lead.
  Place place_;
  Place entered_;
};

}  // namespace

Program make_program(const Graph& graph, Joining joining) {
  return ProgramBuilder(graph, joining).build();
}

}  // namespace nncc
