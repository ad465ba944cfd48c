#include "frontends/onnx/old_opsets.h"

#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/onnx/onnx-ml.pb.h"
#include "support/text.h"

namespace nncc::onnx_import {
namespace {

using Attribute = onnx::AttributeProto;

class Upgrader {
 public:
  Upgrader(onnx::NodeProto& node, std::vector<std::optional<Value>>& inputs, Builder& builder)
      : node_(node), inputs_(inputs), builder_(builder) {}

  void upgrade(int64_t opset) {
    const std::string& op = node_.op_type();
    // These say what may be overwritten, which outputs exist, and that there is no training.
    for (const char* name : {"consumed_inputs", "output_sequence", "is_test"}) take(name);
    const std::optional<Attribute> broadcast = take("broadcast");
    if (broadcast && op != "Gemm") {
      if (const std::optional<Attribute> axis = take("axis"); axis && broadcast->i() != 0)
        align(1, axis->i());
    }
    if (op == "PRelu" && builder_.rank(input(1)) == 1 && builder_.rank(input(0)) > 1) align(1, 1);
    if (op == "Concat" && opset < 4 && !has("axis")) add("axis", Attribute::INT).set_i(1);
    if (op == "Cast" && opset < 6) name_type_by_number();
    if (op == "Reshape" && opset < 5) append_list(take("shape").value_or(Attribute()));
    if (op == "Upsample" && !has("scales")) join_scales();
    if (op == "Selu" && opset < 6) set_selu_defaults();
    if (op == "Tile" && opset < 6 && inputs_.size() == 3) repeat_one_axis();
    if (opset > 1) return;
    if (const std::optional<Attribute> pads = take("paddings"))
      *add("pads", Attribute::INTS).mutable_ints() = pads->ints();
    if (op == "Split" && inputs_.size() == 2) {
      for (const int64_t length : pop_constant().integers())
        add("split", Attribute::INTS).add_ints(length);
    }
    if (const std::optional<Attribute> power = op.ends_with("LpPool") ? take("p") : std::nullopt) {
      const int64_t whole = saturate_to_integer(power->f(), DType::Int32);
      require(static_cast<float>(whole) == power->f(), "a power of {} is not supported",
              power->f());
      add("p", Attribute::INT).set_i(whole);
    }
  }

 private:
  auto find(std::string_view name) const {
    return std::ranges::find(*node_.mutable_attribute(), name, &Attribute::name);
  }
  bool has(std::string_view name) const { return find(name) != node_.mutable_attribute()->end(); }

  std::optional<Attribute> take(std::string_view name) {
    if (!has(name)) return std::nullopt;
    Attribute taken = *find(name);
    node_.mutable_attribute()->erase(find(name));
    return taken;
  }

  /// Or the one that is there.
  Attribute& add(const std::string& name, Attribute::AttributeType type) {
    Attribute& attribute = has(name) ? *find(name) : *node_.add_attribute();
    attribute.set_name(name);
    attribute.set_type(type);
    return attribute;
  }

  Value input(size_t index) const {
    const std::optional<Value> value = index < inputs_.size() ? inputs_[index] : std::nullopt;
    if (!value) fail("input {} is missing", index);
    return *value;
  }

  Tensor pop_constant() {
    const std::optional<Tensor> known = builder_.constant_value(input(inputs_.size() - 1));
    if (!known) fail("its input {} must be a constant", inputs_.size() - 1);
    inputs_.pop_back();
    node_.mutable_input()->RemoveLast();
    return *known;
  }

  void append(const Ints& values) {
    inputs_.emplace_back(builder_.constant(Tensor::list(values)));
    node_.add_input();
  }
  void append_list(const Attribute& list) { append({list.ints().begin(), list.ints().end()}); }

  /// Has the axes of an operand meet those of the first from `axis` on.
  void align(size_t index, int64_t axis) {
    const int64_t rank = builder_.rank(input(0));
    const int64_t missing = rank - normalize_axis(axis, rank) - builder_.rank(input(index));
    require(missing >= 0, "its second input does not fit the first from axis {} on", axis);
    inputs_[index] = compose::insert_axes(builder_, input(index), iota(-missing, 0));
  }

  void name_type_by_number() {
    if (!has("to") || find("to")->type() != Attribute::STRING) return;
    onnx::TensorProto::DataType type{};
    const std::string name = take("to").value_or(Attribute()).s();
    require(onnx::TensorProto::DataType_Parse(name, &type), "there is no type {}", in_quotes(name));
    add("to", Attribute::INT).set_i(type);
  }

  void join_scales() {
    const float height = take("height_scale").value_or(Attribute()).f();
    const float width = take("width_scale").value_or(Attribute()).f();
    for (const float scale : {1.0F, 1.0F, height, width})
      add("scales", Attribute::FLOATS).add_floats(scale);
  }

  void set_selu_defaults() {
    if (!has("alpha")) add("alpha", Attribute::FLOAT).set_f(1.6732F);
    if (!has("gamma")) add("gamma", Attribute::FLOAT).set_f(1.0507F);
  }

  void repeat_one_axis() {
    const Ints axis = pop_constant().integers();
    const Ints count = pop_constant().integers();
    require(axis.size() == 1 && count.size() == 1, "expected one axis and one count");
    Ints repeats(builder_.rank(input(0)), 1);
    repeats[normalize_axis(axis[0], std::ssize(repeats))] = count[0];
    append(repeats);
  }

  onnx::NodeProto& node_;
  std::vector<std::optional<Value>>& inputs_;
  Builder& builder_;
};

}  // namespace

void upgrade_old_node(onnx::NodeProto& node, int64_t opset,
                      std::vector<std::optional<Value>>& inputs, Builder& builder) {
  if (opset < kFirstModernOpset) Upgrader(node, inputs, builder).upgrade(opset);
}

}  // namespace nncc::onnx_import
