#pragma once

#include <set>

#include "frontends/importer.h"
#include "frontends/onnx/meaning.h"
#include "support/files.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace nncc::onnx_import {

/// An ONNX node as its importer sees it. It remembers which inputs and attributes were read.
class OnnxNode : public AttributeReader<OnnxNode> {
 public:
  using GraphImporter = std::function<Values(onnx::GraphProto&, const Values& arguments)>;

  OnnxNode(onnx::NodeProto& proto, std::vector<std::optional<Value>> inputs, Builder& builder,
           int64_t opset, Path folder, Labels& labels, GraphImporter import_graph);

  Builder& builder() const { return builder_; }
  int64_t opset() const { return opset_; }

  Value input(size_t index);
  /// Empty if the input is absent or named "".
  std::optional<Value> optional_input(size_t index);
  Values all_inputs();
  /// `x` plus an optional input.
  Value plus_input(Value x, size_t index);
  /// Of the table that is the input `index`. None counts from the end.
  Value rows_of(size_t index, Value rows);
  /// An input that decides a shape, and so has to be known at compile time.
  Tensor constant_input(size_t index);
  /// The same at any size.
  Tensor weights_input(size_t index);
  double real_input(size_t index);
  int64_t int_input(size_t index) { return saturate_to_integer(real_input(index), DType::Int64); }
  /// The same for an optional input; an empty tensor counts as absent.
  std::optional<Tensor> optional_constant_input(size_t index);
  /// An input that holds sizes, which may be formulas.
  Formulas sizes_input(size_t index);
  Dim size_input(size_t index);
  /// The error for an input that the data decide, where a limit would do as well as a constant.
  UserError unbounded(size_t index) const;
  /// A list that was the attribute `name` before opset `moved_in`, and is input `index` since.
  std::optional<Ints> moved_ints(std::string_view name, size_t index, int64_t moved_in);
  std::optional<Formulas> moved_sizes(std::string_view name, size_t index, int64_t moved_in);

  /// For importers that take 16-bit floats as they are: an input as float32 if it is one, and a
  /// value in the type of an input.
  Value wide_input(size_t index);
  Value narrowed_like(size_t index, Value value) {
    return builder_.cast(value, builder_.dtype(input(index)));
  }

  /// The elements of a result are like those of the first input, unless the importer says
  /// otherwise.
  void set_meanings(std::vector<Meaning> of_inputs);
  Meaning meaning_of(size_t index) const {
    return index < meanings_.size() ? meanings_[index] : Meaning();
  }
  std::optional<NarrowInteger> narrow_type(size_t index) const { return meaning_of(index).narrow; }
  Meaning& result_meaning() { return result_meaning_; }
  /// These two set it, and give the type in which the result is held.
  DType result_of_type(int64_t data_type);
  DType result_like(size_t index);
  /// A vector of numbers that stand for these.
  Tensor strings(const std::vector<std::string>& strings) {
    return labels_.numbers_of(strings, {std::ssize(strings)});
  }

  /// Has `import` read this node's attributes, and other inputs.
  Values import_with(Values (*import)(OnnxNode&), std::vector<std::optional<Value>> inputs);
  size_t input_count() const { return inputs_.size(); }

  /// The outputs of the graph in the attribute `name`, for these values of its inputs.
  Values import_graph(std::string_view name, const Values& arguments = {});

  int64_t output_count() const;
  bool has_output(int index) const;

  /// For int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string> and
  /// Tensor.
  template <typename T>
  std::optional<T> attribute(std::string_view name);
  /// The attribute `name` as an axis of `value`.
  int64_t axis(Value value, int64_t absent, std::string_view name = "axis");
  DType dtype(std::string_view name, DType absent);
  /// Marks an attribute as read that cannot change the result.
  void ignore(std::string_view name) { find(name); }

  /// Throws a UserError if the importer left an input or an attribute unread.
  void check_all_read() const;

 private:
  onnx::AttributeProto* find(std::string_view name);

  onnx::NodeProto& proto_;
  std::vector<std::optional<Value>> inputs_;
  std::vector<Meaning> meanings_;
  Meaning result_meaning_;
  Builder& builder_;
  int64_t opset_;
  Path folder_;
  Labels& labels_;
  GraphImporter import_graph_;
  std::set<size_t> read_inputs_;
  std::set<std::string> read_attributes_;
};

}  // namespace nncc::onnx_import
