#pragma once

#include <map>

#include "compiler/ir/builder.h"

namespace nncc::compose {

/// A model's operators on 16-bit floats are computed in float32. Their results have the model's
/// type, but the next operator gets them unrounded.
class ShortFloats {
 public:
  /// These two leave values of other types alone.
  Value widen(Builder& builder, Value value) const {
    if (!is_short_float(builder.dtype(value))) return value;
    return unrounded_.contains(value) ? unrounded_.at(value) : builder.cast(value, DType::Float32);
  }

  Value narrow(Builder& builder, Value value, DType dtype) {
    if (builder.dtype(value) != DType::Float32) return value;
    const Value rounded = builder.cast(value, dtype);
    if (!builder.constant_value(value)) unrounded_.emplace(rounded, value);
    return rounded;
  }

 private:
  std::map<Value, Value> unrounded_;
};

}  // namespace nncc::compose
