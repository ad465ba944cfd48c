#pragma once

#include <array>

#include "compiler/te/computation.h"
#include "compiler/types/requirement.h"
#include "compiler/types/tensor_type.h"

/// Operators that rearrange elements and compute nothing.
namespace nncc::op {

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  static void fields(auto& self, auto&& visit) { visit("shape", self.shape); }
  TensorType infer(TensorTypes inputs) const;
};

/// Its operand, with other formulas for its sizes. The run fails unless they have the same values.
struct Expect {
  static constexpr std::string_view kName = "expect";
  Shape shape;

  static void fields(auto& self, auto&& visit) { visit("shape", self.shape); }
  TensorType infer(TensorTypes inputs) const;
  std::vector<Requirement> requirements(TensorTypes inputs) const;
};

/// The same bytes as another type of their size. It is only ever a view.
struct BitCast {
  static constexpr std::string_view kName = "bit_cast";
  DType to = DType::Float32;

  static void fields(auto& self, auto&& visit) { visit("to", self.to); }
  TensorType infer(TensorTypes inputs) const;
};

/// Axis i of the result is axis `order[i]` of the operand.
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  Ints order;

  static void fields(auto& self, auto&& visit) { visit("order", self.order); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Coordinate i of the result is coordinate `start + i * step` of the operand, on every axis.
struct Slice {
  static constexpr std::string_view kName = "slice";
  Formulas starts;
  Ints steps;
  Shape shape;

  static void fields(auto& self, auto&& visit) {
    visit("starts", self.starts);
    visit("steps", self.steps);
    visit("shape", self.shape);
  }
  TensorType infer(TensorTypes inputs) const;
  std::vector<Requirement> requirements(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Repeats axes of size 1. The rank stays.
struct Broadcast {
  static constexpr std::string_view kName = "broadcast";
  Shape shape;

  static void fields(auto& self, auto&& visit) { visit("shape", self.shape); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

struct Concat {
  static constexpr std::string_view kName = "concat";
  int64_t axis = 0;

  static void fields(auto& self, auto&& visit) { visit("axis", self.axis); }
  TensorType infer(TensorTypes inputs) const;
};

/// As in numpy.pad.
enum class PadMode : uint8_t { Constant, Edge, Reflect, Wrap };

inline std::span<const std::string_view> names_of(PadMode) {
  static constexpr std::array<std::string_view, 4> kNames = {"constant", "edge", "reflect", "wrap"};
  return kNames;
}

/// Operands: the tensor and, in constant mode, the rank-0 value to pad with.
struct Pad {
  static constexpr std::string_view kName = "pad";
  Shape before;
  Shape after;
  PadMode mode = PadMode::Constant;

  static void fields(auto& self, auto&& visit) {
    visit("before", self.before);
    visit("after", self.after);
    visit("mode", self.mode);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Operands: data and indices, whose axes take the place of `axis`. Indices are clamped into
/// range; Builder::gather adds the check that reports those that were not.
struct Gather {
  static constexpr std::string_view kName = "gather";
  int64_t axis = 0;

  static void fields(auto& self, auto&& visit) { visit("axis", self.axis); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
