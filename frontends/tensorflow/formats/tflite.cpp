#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <cstring>

#include "compiler/support/text.h"
#include "frontends/tensorflow/formats/formats.h"
#include "frontends/tensorflow/formats/tflite_tensors.h"

namespace nncc::tensorflow {
namespace {

using Attributes = decltype(SourceNode::attributes);

[[noreturn]] void refuse_as_damaged() {
  throw UserError("this TFLite file is cut off or damaged", "download or copy the file again");
}

template <typename T>
const T& element_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* tables, int64_t index) {
  if (tables == nullptr || index < 0 || index >= tables->size()) refuse_as_damaged();
  return *tables->Get(index);
}

/// An absent field is zero.
Attribute decode_field(const flatbuffers::Table& table, const flatbuffers::TypeTable& fields,
                       size_t index) {
  const flatbuffers::TypeCode code = fields.type_codes[index];
  const flatbuffers::voffset_t slot = flatbuffers::FieldIndexToOffset(index);
  if (code.is_repeating != 0 && code.base_type == flatbuffers::ET_FLOAT) {
    const auto* reals = table.GetPointer<const flatbuffers::Vector<float>*>(slot);
    return reals != nullptr ? std::vector<double>(reals->begin(), reals->end())
                            : std::vector<double>();
  }
  if (code.is_repeating != 0)
    return to_ints(table.GetPointer<const flatbuffers::Vector<int32_t>*>(slot));
  if (code.base_type == flatbuffers::ET_FLOAT) return double{table.GetField<float>(slot, 0)};
  const int64_t value = code.base_type == flatbuffers::ET_INT ? table.GetField<int32_t>(slot, 0)
                                                              : table.GetField<uint8_t>(slot, 0);
  if (code.sequence_ref < 0) return value;
  const flatbuffers::TypeTable& words = *fields.type_refs[code.sequence_ref]();
  return static_cast<size_t>(value) < words.num_elems ? words.names[value] : std::to_string(value);
}

/// By the schema's own description of itself, so that an operator's options are listed only there.
Attributes decode_options(const lite::Operator& op) {
  const flatbuffers::TypeTable& kinds = *lite::OptionsTypeTable();
  const int64_t kind = flatbuffers::LookupEnum(op.options_type(), kinds.values, kinds.num_elems);
  if (kind <= 0 || op.options() == nullptr) return {};
  const flatbuffers::TypeTable& fields = *kinds.type_refs[kinds.type_codes[kind].sequence_ref]();
  Attributes attributes;
  for (size_t i = 0; i < fields.num_elems; ++i) {
    if (!std::string_view(fields.names[i]).starts_with("unread_"))
      attributes[fields.names[i]] =
          decode_field(*static_cast<const flatbuffers::Table*>(op.options()), fields, i);
  }
  return attributes;
}

/// MediaPipe stores the start of a C struct: the padding, where 1 is SAME, and two strides.
Attributes decode_transposed_conv_with_bias(const lite::Operator& op) {
  int32_t fields[3] = {};
  if (op.custom_options() == nullptr || op.custom_options()->size() < sizeof(fields))
    refuse_as_damaged();
  std::memcpy(fields, op.custom_options()->data(), sizeof(fields));
  return {{"padding", fields[0] == 1 ? "SAME" : "VALID"},
          {"stride_w", fields[1]},
          {"stride_h", fields[2]}};
}

std::string name_of_code(const lite::OperatorCode& code) {
  // Codes outgrew their first field, a byte.
  const auto builtin = std::max<int32_t>(code.old_builtin(), code.builtin());
  if (builtin == lite::Builtin_CUSTOM) return flatbuffers::GetString(code.custom_name());
  return builtin >= 0 && builtin <= lite::Builtin_MAX
             ? lite::EnumNameBuiltin(static_cast<lite::Builtin>(builtin))
             : fmt::format("builtin {}", builtin);
}

class Reader {
 public:
  explicit Reader(std::shared_ptr<const std::string> content)
      : content_(std::move(content)),
        model_(*lite::GetModel(content_->data())),
        graph_(element_of(model_.subgraphs(), 0)) {}

  Network run() && {
    Interface& interface = network_.signatures[""];
    for (const int64_t tensor : to_ints(graph_.inputs())) {
      add_node("Placeholder", {tensor});
      interface.inputs.push_back(endpoint_of(tensor));
    }
    // An operator's inputs are made before it, so they are known in this order.
    for (size_t i = 0; graph_.operators() != nullptr && i < graph_.operators()->size(); ++i)
      add_operator(*graph_.operators()->Get(i));
    for (const int64_t tensor : to_ints(graph_.outputs()))
      interface.outputs.push_back(endpoint_of(tensor));
    return std::move(network_);
  }

 private:
  const lite::Tensor& tensor_at(int64_t index) const { return element_of(graph_.tensors(), index); }

  Endpoint endpoint_of(int64_t tensor) {
    const Edge edge = edge_of(tensor);
    return {edge, network_[edge].results[edge.output]};
  }

  SourceNode& add_node(const std::string& op, const Ints& outputs) {
    SourceNode node{.op = op};
    for (const int64_t tensor : outputs) {
      const Edge edge{std::ssize(network_.nodes), std::ssize(node.results)};
      DeclaredTensor& declared = node.results.emplace_back(declare_lite_tensor(tensor_at(tensor)));
      // Names are optional, and need not differ.
      if (declared.name.empty() || network_.tensors.contains(declared.name))
        declared.name += fmt::format("#{}", tensor);
      network_.tensors[declared.name] = edges_[tensor] = edge;
    }
    if (!node.results.empty()) node.name = node.results[0].name;
    return network_.nodes.emplace_back(std::move(node));
  }

  std::string_view data_of(const lite::Tensor& tensor) const {
    const lite::Buffer& buffer = element_of(model_.buffers(), tensor.buffer());
    if (buffer.data() != nullptr && buffer.data()->size() > 0)
      return {reinterpret_cast<const char*>(buffer.data()->data()), buffer.data()->size()};
    if (buffer.offset() <= 1) return {};
    if (buffer.offset() > content_->size() || buffer.size() > content_->size() - buffer.offset())
      refuse_as_damaged();
    return std::string_view(*content_).substr(buffer.offset(), buffer.size());
  }

  /// A tensor that no operator has made is a constant.
  Edge edge_of(int64_t index) {
    if (edges_.contains(index)) return edges_.at(index);
    const lite::Tensor& tensor = tensor_at(index);
    const std::string_view data = data_of(tensor);
    SourceNode& node = add_node("Const", {index});
    node.value = [content = content_, &tensor, data] { return decode_lite_tensor(tensor, data); };
    if (tensor.is_variable())
      node.obstacle = "it is a recurrent layer's state, and a library keeps none";
    return edges_.at(index);
  }

  void add_operator(const lite::Operator& op) {
    std::vector<std::optional<Edge>> inputs;
    for (const int64_t tensor : to_ints(op.inputs()))
      inputs.push_back(tensor == -1 ? std::nullopt : std::optional(edge_of(tensor)));
    const Ints outputs = to_ints(op.outputs());
    SourceNode& node = add_node(name_of_code(element_of(model_.codes(), op.code())), outputs);
    node.inputs = std::move(inputs);
    node.attributes = node.op == "Convolution2DTransposeBias" ? decode_transposed_conv_with_bias(op)
                                                              : decode_options(op);
  }

  std::shared_ptr<const std::string> content_;
  const lite::Model& model_;
  const lite::Subgraph& graph_;
  Network network_{.format = "TFLite", .is_lite = true};
  std::map<int64_t, Edge> edges_;
};

}  // namespace

Network read_tflite(std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  constexpr flatbuffers::uoffset_t kDeepest = 64;
  constexpr flatbuffers::uoffset_t kMostTables = 10'000'000;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(owner->data()),
                                 std::min<size_t>(owner->size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                                 kDeepest, kMostTables);
  if (!lite::VerifyModelBuffer(verifier)) refuse_as_damaged();
  return Reader(owner).run();
}

}  // namespace nncc::tensorflow
