#include "frontends/onnx/node.h"

#include <algorithm>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/messages.h"
#include "frontends/onnx/onnx-ml.pb.h"
#include "frontends/onnx/tensors.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc::onnx_import {

OnnxNode::OnnxNode(onnx::NodeProto& proto, std::vector<std::optional<Value>> inputs,
                   Builder& builder, int64_t opset, Path folder, Labels& labels,
                   GraphImporter import_graph)
    : proto_(proto),
      inputs_(std::move(inputs)),
      builder_(builder),
      opset_(opset),
      folder_(std::move(folder)),
      labels_(labels),
      import_graph_(std::move(import_graph)) {}

std::optional<Value> OnnxNode::optional_input(size_t index) {
  read_inputs_.insert(index);
  return index < inputs_.size() ? inputs_[index] : std::nullopt;
}

Value OnnxNode::input(size_t index) {
  const std::optional<Value> value = optional_input(index);
  if (!value) fail("input {} is missing", index);
  return *value;
}

Values OnnxNode::all_inputs() {
  Values values = {input(0)};
  for (size_t index = 1; index < inputs_.size(); ++index) values.push_back(input(index));
  return values;
}

Value OnnxNode::plus_input(Value x, size_t index) {
  const std::optional<Value> addend = optional_input(index);
  return addend ? builder_.apply(ScalarOp::Add, {x, *addend}) : x;
}

Value OnnxNode::rows_of(size_t index, Value rows) {
  const Value table = input(index);
  const Dim size = builder_.shape(table)[normalize_axis(0, builder_.rank(table))];
  return builder_.gather(table, compose::not_negative(builder_, rows, size), 0);
}

Tensor OnnxNode::constant_input(size_t index) {
  Tensor value = weights_input(index);
  Budget::spend_on_list(value.count());
  return value;
}

Tensor OnnxNode::weights_input(size_t index) {
  if (std::optional<Tensor> value = builder_.constant_value(input(index))) return *std::move(value);
  const std::string& name = proto_.input(static_cast<int>(index));
  throw UserError(fmt::format("{} must be known at compile time, but depends on the model's inputs",
                              in_quotes(name)),
                  "--bind " + shell_word(name + "=values.npy"));
}

std::optional<Tensor> OnnxNode::optional_constant_input(size_t index) {
  const std::optional<Value> value = optional_input(index);
  if (!value || builder_.type(*value).is_empty()) return std::nullopt;
  return constant_input(index);
}

std::optional<Ints> OnnxNode::moved_ints(std::string_view name, size_t index, int64_t moved_in) {
  if (opset_ < moved_in) return attribute<Ints>(name);
  if (!optional_input(index)) return std::nullopt;
  return constant_input(index).integers();
}

UserError OnnxNode::unbounded(size_t index) const {
  const std::string& name = proto_.input(static_cast<int>(index));
  return UserError(fmt::format("{} decides a size, and depends on the values of the model's inputs",
                               in_quotes(name)),
                   fmt::format("--bind {}, or {} for sizes up to N",
                               shell_word(name + "=values.npy"), builder_.limit_flag()));
}

void OnnxNode::set_meanings(std::vector<Meaning> of_inputs) {
  meanings_ = std::move(of_inputs);
  const Meaning first = meaning_of(0);
  result_meaning_ = {first.narrow, first.small_float, first.is_text};
}

DType OnnxNode::result_of_type(int64_t data_type) {
  result_meaning_ = Meaning::of_type(data_type);
  if (result_meaning_.is_text) return DType::Int64;
  return result_meaning_.small_float ? DType::Float32 : decode_dtype(data_type);
}

DType OnnxNode::result_like(size_t index) {
  result_meaning_ = meaning_of(index);
  return builder_.dtype(input(index));
}

Formulas OnnxNode::sizes_input(size_t index) {
  std::optional<Formulas> sizes = compose::sizes_in(builder_, input(index));
  if (!sizes) throw unbounded(index);
  return *std::move(sizes);
}

Dim OnnxNode::size_input(size_t index) {
  const Value size = builder_.cast(builder_.reshape(input(index), {}), DType::Int64);
  const std::optional<Formulas> sizes = compose::sizes_in(builder_, size);
  if (!sizes) throw unbounded(index);
  return compose::checked_sizes(builder_, *sizes).front();
}

std::optional<Formulas> OnnxNode::moved_sizes(std::string_view name, size_t index,
                                              int64_t moved_in) {
  if (opset_ >= moved_in)
    return optional_input(index) ? std::optional(sizes_input(index)) : std::nullopt;
  const std::optional<Ints> sizes = attribute<Ints>(name);
  return sizes ? std::optional(Formulas(sizes->begin(), sizes->end())) : std::nullopt;
}

double OnnxNode::real_input(size_t index) {
  const std::vector<double> values = constant_input(index).reals();
  require(values.size() == 1, "input {} must be a scalar", index);
  return values[0];
}

Value OnnxNode::wide_input(size_t index) {
  const Value value = input(index);
  return is_short_float(builder_.dtype(value)) ? builder_.cast(value, DType::Float32) : value;
}

Values OnnxNode::import_graph(std::string_view name, const Values& arguments) {
  onnx::AttributeProto* const found = find(name);
  if (found == nullptr || !found->has_g()) fail("the attribute '{}' is missing", name);
  // Importing takes the weights out, and the body of a loop is imported several times.
  Budget::spend_on_nodes(1 + found->g().node_size(), static_cast<int64_t>(found->ByteSizeLong()));
  onnx::GraphProto copy = found->g();
  return import_graph_(copy, arguments);
}

Values OnnxNode::import_with(Values (*import)(OnnxNode&),
                             std::vector<std::optional<Value>> inputs) {
  OnnxNode inner(proto_, std::move(inputs), builder_, opset_, folder_, labels_, import_graph_);
  Values results = import(inner);
  read_attributes_.merge(inner.read_attributes_);
  return results;
}

DType OnnxNode::dtype(std::string_view name, DType absent) {
  const std::optional<int64_t> code = attribute<int64_t>(name);
  return code ? decode_dtype(*code) : absent;
}

int64_t OnnxNode::output_count() const { return proto_.output_size(); }

bool OnnxNode::has_output(int index) const {
  return index < proto_.output_size() && !proto_.output(index).empty();
}

onnx::AttributeProto* OnnxNode::find(std::string_view name) {
  read_attributes_.emplace(name);
  for (onnx::AttributeProto& attribute : *proto_.mutable_attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

template <typename T>
std::optional<T> OnnxNode::attribute(std::string_view name) {
  using Proto = onnx::AttributeProto;
  Proto* const found = find(name);
  if (found == nullptr) return std::nullopt;
  const auto expect = [&](Proto::AttributeType type) {
    require(found->type() == type, "the attribute '{}' should have the type {}, and has {}", name,
            Proto::AttributeType_Name(type), Proto::AttributeType_Name(found->type()));
  };
  if constexpr (std::is_same_v<T, int64_t>) {
    expect(Proto::INT);
    return found->i();
  } else if constexpr (std::is_same_v<T, double>) {
    expect(Proto::FLOAT);
    return found->f();
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(Proto::STRING);
    return found->s();
  } else if constexpr (std::is_same_v<T, Ints>) {
    expect(Proto::INTS);
    return T(found->ints().begin(), found->ints().end());
  } else if constexpr (std::is_same_v<T, std::vector<double>>) {
    expect(Proto::FLOATS);
    return T(found->floats().begin(), found->floats().end());
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    expect(Proto::STRINGS);
    return T(found->strings().begin(), found->strings().end());
  } else {
    if (found->type() == Proto::SPARSE_TENSOR)
      return take_tensor(*found->mutable_sparse_tensor(), folder_);
    expect(Proto::TENSOR);
    result_meaning_ = Meaning::of_type(found->t().data_type());
    return take_tensor(*found->mutable_t(), folder_, labels_);
  }
}

template std::optional<int64_t> OnnxNode::attribute(std::string_view);
template std::optional<double> OnnxNode::attribute(std::string_view);
template std::optional<std::string> OnnxNode::attribute(std::string_view);
template std::optional<Ints> OnnxNode::attribute(std::string_view);
template std::optional<std::vector<double>> OnnxNode::attribute(std::string_view);
template std::optional<std::vector<std::string>> OnnxNode::attribute(std::string_view);
template std::optional<Tensor> OnnxNode::attribute(std::string_view);

int64_t OnnxNode::axis(Value value, int64_t absent, std::string_view name) {
  return normalize_axis(integer(name, absent), builder_.rank(value));
}

void OnnxNode::check_all_read() const {
  check_fields_are_known(proto_, "it");
  std::set<std::string> seen;
  for (const onnx::AttributeProto& attribute : proto_.attribute()) {
    const std::string name = "the attribute " + in_quotes(attribute.name());
    check_fields_are_known(attribute, name);
    require(seen.insert(attribute.name()).second, "{} is given twice", name);
    require(attribute.ref_attr_name().empty(), "{} refers to that of a function, outside of one",
            name);
    require(read_attributes_.contains(attribute.name()), "{} is not supported in opset {}", name,
            opset_);
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    require(!inputs_[index] || read_inputs_.contains(index),
            "it has more inputs than opset {} allows", opset_);
  }
}

}  // namespace nncc::onnx_import
