#pragma once

#include <set>

#include "frontends/compose/short_floats.h"
#include "frontends/importer.h"
#include "frontends/tensorflow/network.h"

namespace nncc::tensorflow {

/// A SpaceToBatch that was imported, in case a BatchToSpace turns out to undo it.
struct SpaceToBatch {
  Value source;
  Ints block;
  /// Before and after each axis of the block, in turn.
  Formulas pads;
  Value result;
};

/// What the nodes of one evaluation leave behind for others.
struct Traces {
  std::vector<SpaceToBatch> spaces_to_batch;
  /// The nodes whose checks the library does not make.
  std::set<std::string> dropped_checks;
  compose::ShortFloats short_floats;
};

/// A node as its importer sees it. It remembers which inputs and attributes were read.
class Node : public AttributeReader<Node> {
 public:
  using FunctionImporter = std::function<Values(const Function&, const Values& arguments)>;

  Node(const SourceNode& source, bool is_lite, std::vector<std::optional<Value>> inputs,
       Builder& builder, Traces& traces, FunctionImporter import_function)
      : source_(source),
        is_lite_(is_lite),
        inputs_(std::move(inputs)),
        builder_(builder),
        traces_(traces),
        import_function_(std::move(import_function)) {}

  Builder& builder() const { return builder_; }
  const std::string& name() const { return source_.name; }
  const std::string& op() const { return source_.op; }
  bool is_lite() const { return is_lite_; }
  /// Its importer then sees floats, and its result is quantized afterwards.
  bool is_quantized() const { return !source_.results.empty() && source_.results[0].quantization; }
  std::vector<SpaceToBatch>& spaces_to_batch() const { return traces_.spaces_to_batch; }
  void drop_check() const { traces_.dropped_checks.insert(name()); }

  Value input(size_t index) const;
  std::optional<Value> optional_input(size_t index) const;
  Values all_inputs() const;
  /// An input of indices into an axis of `size`. A negative one fails the run.
  Value indices_input(size_t index, const Dim& size) const;
  /// An input that decides a shape, and so has to be known at compile time.
  Tensor constant_input(size_t index) const;
  Ints ints_input(size_t index) const { return constant_input(index).integers(); }
  int64_t int_input(size_t index) const;
  /// An input that holds sizes, which may be formulas.
  Formulas sizes_input(size_t index) const;
  Shape shape_input(size_t index) const;
  Dim size_input(size_t index) const;
  /// The error for an input that the data decide, where a limit would do as well as a constant.
  UserError unbounded(size_t index) const;
  /// Imports one of its functions.
  Values call(size_t function, const Values& arguments) const;
  /// What a TFLite file says of an output.
  const DeclaredTensor& declared_result(size_t output) const;
  /// That input as an axis of `value`.
  int64_t axis_input(size_t index, Value value) const {
    return normalize_axis(int_input(index), builder_.rank(value));
  }

  template <typename T>
  std::optional<T> attribute(std::string_view name) {
    read_.emplace(name);
    const T* value = source_.attribute<T>(name);
    require(value != nullptr || !source_.attributes.contains(name),
            "the attribute '{}' has the wrong type", name);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }
  template <typename T>
  bool has_attribute(std::string_view name) const {
    return source_.attribute<T>(name) != nullptr;
  }
  /// TensorFlow has it in the attribute `name`, and TFLite on the tensor.
  DType result_type(std::string_view name, DType absent, size_t output = 0);
  /// Marks an attribute as read that cannot change the result.
  void ignore(std::string_view name) { read_.emplace(name); }

  /// Imports the same node on other inputs. What that reads counts as read.
  Values import_with(Values (*import)(Node&), std::vector<std::optional<Value>> inputs);

  /// Throws a UserError if the importer left an attribute unread, or in TFLite an input.
  void check_all_read() const;

 private:
  const SourceNode& source_;
  bool is_lite_;
  std::vector<std::optional<Value>> inputs_;
  Builder& builder_;
  Traces& traces_;
  FunctionImporter import_function_;
  mutable std::set<size_t> read_inputs_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace nncc::tensorflow
