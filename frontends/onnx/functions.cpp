#include "frontends/onnx/functions.h"

#include <map>

#include "frontends/messages.h"
#include "frontends/onnx/onnx-ml.pb.h"
#include "frontends/onnx/operators.h"
#include "support/budget.h"
#include "support/error.h"
#include "support/text.h"

namespace nncc::onnx_import {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr const char* kOpsetKey = "nncc.opset_of_function";

/// A function's body as it is within one call.
class Instance {
 public:
  Instance(const onnx::FunctionProto& function, const onnx::NodeProto& call, std::string prefix)
      : prefix_(std::move(prefix)), names_{{"", ""}} {
    require(
        call.input_size() <= function.input_size() && call.output_size() <= function.output_size(),
        "a call of {} has too many inputs or outputs", in_quotes(function.name()));
    check_fields_are_known(function, "the function " + in_quotes(function.name()));
    for (const auto& opset : function.opset_import()) {
      if (is_standard(opset.domain())) opset_ = opset.version();
    }
    for (int i = 0; i < function.input_size(); ++i)
      names_[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (const auto* list : {&function.attribute_proto(), &call.attribute()}) {
      for (const onnx::AttributeProto& attribute : *list)
        attributes_[attribute.name()] = &attribute;
    }
  }

  std::string name_of(const std::string& own) const {
    std::string name = names_.contains(own) ? names_.at(own) : prefix_ + own;
    Budget::spend_on_nodes(0, std::ssize(name));
    return name;
  }

  void adapt(Nodes& nodes) const {
    for (onnx::NodeProto& node : nodes) {
      if (!node.name().empty()) node.set_name(prefix_ + node.name());
      if (opset_) {
        onnx::StringStringEntryProto& entry = *node.add_metadata_props();
        entry.set_key(kOpsetKey);
        entry.set_value(std::to_string(*opset_));
      }
      for (std::string& name : *node.mutable_input()) name = name_of(name);
      for (std::string& name : *node.mutable_output()) name = name_of(name);
      for (int i = node.attribute_size() - 1; i >= 0; --i) {
        if (!adapt(*node.mutable_attribute(i))) node.mutable_attribute()->DeleteSubrange(i, 1);
      }
    }
  }

 private:
  /// False if it refers to one that the call does not give.
  bool adapt(onnx::AttributeProto& attribute) const {
    if (!attribute.ref_attr_name().empty()) {
      if (!attributes_.contains(attribute.ref_attr_name())) return false;
      const std::string name = attribute.name();
      attribute = *attributes_.at(attribute.ref_attr_name());
      attribute.set_name(name);
      Budget::spend_on_nodes(0, static_cast<int64_t>(attribute.ByteSizeLong()));
    } else if (attribute.has_g()) {
      onnx::GraphProto& graph = *attribute.mutable_g();
      adapt(*graph.mutable_node());
      for (auto& weight : *graph.mutable_initializer()) weight.set_name(name_of(weight.name()));
      for (auto& sparse : *graph.mutable_sparse_initializer())
        sparse.mutable_values()->set_name(name_of(sparse.values().name()));
      for (auto* list :
           {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
        for (auto& value : *list) value.set_name(name_of(value.name()));
      }
    }
    return true;
  }

  std::string prefix_;
  std::optional<int64_t> opset_;
  std::map<std::string, std::string> names_;
  std::map<std::string, const onnx::AttributeProto*> attributes_;
};

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
  }

  void inline_calls(Nodes& nodes, int depth) {
    check_nesting(depth);
    Nodes given;
    given.Swap(&nodes);
    for (onnx::NodeProto& node : given) {
      Budget::spend_on_nodes(1, std::ssize(node.name()));
      const auto function = functions_.find({node.domain(), node.op_type(), node.overload()});
      if (function != functions_.end()) {
        for (onnx::NodeProto& inner : body_of(*function->second, node, depth))
          *nodes.Add() = std::move(inner);
        continue;
      }
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) inline_calls(*attribute.mutable_g()->mutable_node(), depth + 1);
      }
      *nodes.Add() = std::move(node);
    }
  }

 private:
  Nodes body_of(const onnx::FunctionProto& function, const onnx::NodeProto& call, int depth) {
    // Names of nodes are optional, and need not differ.
    const std::string& name = call.name().empty() ? call.op_type() : call.name();
    const int64_t earlier = calls_[name]++;
    const Instance instance(function, call,
                            earlier == 0 ? name + '/' : fmt::format("{}#{}/", name, earlier));
    Budget::spend_on_nodes(1, static_cast<int64_t>(function.ByteSizeLong()));
    Nodes body = function.node();
    instance.adapt(body);
    for (int i = 0; i < call.output_size(); ++i) {
      if (call.output(i).empty()) continue;
      onnx::NodeProto& result = *body.Add();
      result.set_op_type("Identity");
      result.add_input(instance.name_of(function.output(i)));
      result.add_output(call.output(i));
    }
    inline_calls(body, depth + 1);
    return body;
  }

  std::map<std::array<std::string, 3>, const onnx::FunctionProto*> functions_;
  std::map<std::string, int64_t> calls_;
};

}  // namespace

std::optional<int64_t> opset_of_function(const onnx::NodeProto& node) {
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() == kOpsetKey) return parse_integer(entry.value());
  }
  return std::nullopt;
}

void inline_functions(onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  Inliner(model).inline_calls(*model.mutable_graph()->mutable_node(), 0);
  model.clear_functions();
}

}  // namespace nncc::onnx_import
