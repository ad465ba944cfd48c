#include "frontends/tensorflow/node.h"

#include <algorithm>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

/// Attributes that repeat the operands' types or count, or that are only hints to TensorFlow.
bool is_immaterial(const std::string& name) {
  static const std::set<std::string> kNames = {"Index",
                                               "N",
                                               "SrcT",
                                               "T",
                                               "TI",
                                               "Targs",
                                               "TArgs",
                                               "Taxis",
                                               "Tblock_shape",
                                               "Tcrops",
                                               "Tdim",
                                               "Tidx",
                                               "Tindex",
                                               "Tindices",
                                               "Tlen",
                                               "Tmultiples",
                                               "Tpaddings",
                                               "Tparams",
                                               "Tperm",
                                               "Tshape",
                                               "Tshift",
                                               "Ta",
                                               "Tb",
                                               "Tk",
                                               "T_threshold",
                                               "U",
                                               "dtype",
                                               "grad_a",
                                               "grad_b",
                                               "grad_x",
                                               "grad_y",
                                               "incompatible_shape_error",
                                               "index_type",
                                               "shape_type",
                                               "use_cudnn_on_gpu",
                                               "validate_indices"};
  return name.starts_with('_') || kNames.contains(name);
}

}  // namespace

std::optional<Value> Node::optional_input(size_t index) const {
  read_inputs_.insert(index);
  return index < inputs_.size() ? inputs_[index] : std::nullopt;
}

Value Node::input(size_t index) const {
  const std::optional<Value> value = optional_input(index);
  if (!value) fail("its input {} is missing", index);
  return *value;
}

Values Node::all_inputs() const {
  Values values = {input(0)};
  while (values.size() < inputs_.size()) values.push_back(input(values.size()));
  return values;
}

Value Node::indices_input(size_t index, const Dim& size) const {
  return compose::not_negative(builder_, input(index), size);
}

Tensor Node::constant_input(size_t index) const {
  if (const std::optional<Tensor> known = builder_.constant_value(input(index))) {
    Budget::spend_on_list(known->count());
    return *known;
  }
  throw UserError(
      fmt::format("its input {} decides a shape, and is not known at compile time", index),
      "if it comes from an input of the model, --bind that");
}

int64_t Node::int_input(size_t index) const {
  const Ints values = ints_input(index);
  require(values.size() == 1, "expected one number as input {}, and got {}", index, values.size());
  return values[0];
}

UserError Node::unbounded(size_t index) const {
  return UserError(
      fmt::format("its input {} decides a size, and is not known at compile time", index),
      fmt::format("if it comes from an input of the model, --bind that; or {} for sizes up to N",
                  builder_.limit_flag()));
}

Formulas Node::sizes_input(size_t index) const {
  std::optional<Formulas> sizes = compose::sizes_in(builder_, input(index));
  if (!sizes) throw unbounded(index);
  return *std::move(sizes);
}

Shape Node::shape_input(size_t index) const {
  return compose::checked_sizes(builder_, sizes_input(index));
}

Dim Node::size_input(size_t index) const {
  const Shape sizes = shape_input(index);
  require(sizes.size() == 1, "expected one number as input {}, and got {}", index, sizes.size());
  return sizes[0];
}

Values Node::call(size_t function, const Values& arguments) const {
  require(function < source_.functions.size(), "its functions are missing");
  return import_function_(source_.functions[function], arguments);
}

const DeclaredTensor& Node::declared_result(size_t output) const {
  require(output < source_.results.size(), "its output {} is missing", output);
  return source_.results[output];
}

DType Node::result_type(std::string_view name, DType absent, size_t output) {
  const std::string type =
      is_lite_ ? declared_result(output).type_name
               : attribute<std::string>(name).value_or(std::string(name_of(absent)));
  const std::optional<DType> dtype = dtype_named(type);
  if (!dtype) fail("the type {} is not supported", printable(type));
  return *dtype;
}

Values Node::import_with(Values (*import)(Node&), std::vector<std::optional<Value>> inputs) {
  Node other(source_, is_lite_, std::move(inputs), builder_, traces_, import_function_);
  Values results = import(other);
  read_.merge(other.read_);
  read_inputs_.merge(other.read_inputs_);
  return results;
}

void Node::check_all_read() const {
  // TensorFlow's operators gain no inputs: they get new names.
  for (size_t index = 0; is_lite_ && index < inputs_.size(); ++index) {
    const std::optional<Value> given = inputs_[index];
    require(!given || read_inputs_.contains(index) || builder_.type(*given).is_empty(),
            "its input {} is not supported", index);
  }
  for (const auto& [name, value] : source_.attributes) {
    require(read_.contains(name) || is_immaterial(name), "the attribute {} is not supported",
            in_quotes(name));
  }
}

}  // namespace nncc::tensorflow
