#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/passes/picture_settings.h"
#include "compiler/precision/target.h"
#include "compiler/quantizer/recipe.h"

namespace nncc {

/// The inputs that take pixels.
struct PixelInputs {
  std::map<std::string, op::PixelFormat> formats;
  PictureSettings pictures;
  /// The height and width of their frames, or empty if those are the model's own.
  Shape frame;
};

/// What weights may be stored as.
enum class WeightType : uint8_t { Float32, Float16, Int8, Int4 };

inline std::span<const std::string_view> names_of(WeightType) {
  static constexpr std::array<std::string_view, 4> kNames = {"float32", "float16", "int8", "int4"};
  return kNames;
}
inline std::string_view name_of(WeightType type) {
  return names_of(type)[static_cast<size_t>(type)];
}

/// All that a pass may depend on, besides the graph.
struct PassSettings {
  PixelInputs pixels;
  WeightType weight_type = WeightType::Float32;
  /// The narrowest type that layers may get.
  DType precision = DType::Float32;
  /// Names the nodes that must stay float32, of the graph that is about to be narrowed. May be
  /// null.
  std::function<std::set<Value>(const Graph&)> find_wide_nodes;
  /// Calibrates the graph that is about to be quantized. Without it, a precision of int8 only
  /// rounds the inputs of weights in blocks.
  std::function<quantizer::Recipe(const Graph&)> find_recipe;
  PassTarget target;
};

}  // namespace nncc
