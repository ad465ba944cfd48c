#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontends/import_options.h"

namespace nncc {

/// A size as a file states it: a number, a name, or neither.
struct DeclaredSize {
  std::optional<Dim> value;
  std::string name;
};

struct DeclaredTensor {
  std::string name;
  /// Empty if the file states none, or one that nncc lacks; `type_name` then says which.
  std::optional<DType> dtype;
  std::string type_name;
  /// Empty if even the rank is unknown.
  std::optional<std::vector<DeclaredSize>> shape;
  /// Only TFLite has it on its tensors.
  std::optional<Quantization> quantization;
};

DeclaredTensor declare(const std::string& name, const TensorType& type);

/// A negative size is unknown.
std::vector<DeclaredSize> declare_sizes(const Ints& sizes);

/// In TensorFlow, "x" and "x:0" are the same tensor.
std::string without_port_zero(const std::string& name);

/// "[1, 3, height, ?]".
std::string shape_text(const DeclaredTensor& tensor);

/// Throws a UserError if the file gives a result another element type than it has.
void check_element_type(const DeclaredTensor& declared, DType dtype);

/// Whether the file gives fixed sizes that `shape` does not have. Axes of size 1 may come and go,
/// since exporters are careless with those.
bool contradicts(const DeclaredTensor& declared, const Shape& shape);

/// "'y' has the shape [2], but the file declares [3]".
std::string describe_contradiction(const DeclaredTensor& declared, const Shape& shape);

/// Whether the file gives a number for each of its sizes.
bool has_fixed_sizes(const DeclaredTensor& tensor);

/// The type of each input, from what the file declares and the options add. A range becomes a
/// symbol. An unknown batch becomes 1; any other unknown size is a UserError that shows the flag to
/// add, with an image of the shape `example` where nothing is known.
std::vector<TensorType> resolve_input_types(const std::vector<DeclaredTensor>& inputs,
                                            const ImportOptions& options,
                                            const Ints& example = {1, 3, 224, 224});

/// `value` as the constant that replaces `input`. Refuses what the input's type cannot hold.
Tensor fit_binding(const DeclaredTensor& input, const Tensor& value);

}  // namespace nncc
