#pragma once

#include "compiler/ir/builder.h"
#include "frontends/compose/small_floats.h"
#include "frontends/narrow_integers.h"

namespace nncc::onnx_import {

/// What a tensor of the graph stands for, where ONNX has something that the graph lacks.
struct Meaning {
  /// An integer of less than a byte, which is held in a byte.
  std::optional<NarrowInteger> narrow;
  /// A float of a byte or less, which is held as float32.
  std::optional<compose::SmallFloat> small_float;
  /// Strings, which are held as their int64 numbers in the model's table of Labels.
  bool is_text = false;
  /// An optional that has no value.
  bool is_absent = false;
  /// A sequence is its tensors while their number is known. Otherwise it is one tensor, with a row
  /// for each.
  std::optional<Values> items;
  /// The keys of a sequence of maps, which is a matrix.
  std::vector<std::string> columns;

  static Meaning of_type(int64_t data_type);
  /// As far as it can hold for a tensor of `dtype`.
  Meaning for_result(DType dtype) const;
};

/// The strings of a model.
class Labels {
 public:
  /// Gives each one a number, unless it has one.
  Tensor numbers_of(const std::vector<std::string>& strings, const Ints& sizes);
  const std::vector<std::string>& all() const { return strings_; }

 private:
  std::vector<std::string> strings_;
  std::map<std::string, int64_t> numbers_;
};

/// A sequence as one tensor. Until it has an element it has no type, and is a vector of no bools.
Value stack_items(Builder& builder, const Values& items);
/// Gives such a blank the type of `like`, which is a sequence too.
Value typed_like(Builder& builder, Value sequence, const TensorType& like);

}  // namespace nncc::onnx_import
