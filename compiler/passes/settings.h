#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/ops/pixels.h"
#include "compiler/precision/target.h"
#include "compiler/quantizer/recipe.h"

namespace nncc {

/// What a model's pictures hold, and how they are made from frames or photos.
struct PictureSettings {
  /// For all channels, or one for each.
  std::vector<double> mean = {0};
  std::vector<double> deviation = {1};
  bool is_bgr = false;
  op::YuvCoding coding = op::YuvCoding::Bt601;
  op::Framing framing;

  bool scales() const { return mean != std::vector{0.0} || deviation != std::vector{1.0}; }
};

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
