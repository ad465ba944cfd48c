#pragma once

#include "compiler/quantization/arithmetic.h"
#include "frontends/tensorflow/integers/fixed_math.h"
#include "frontends/tensorflow/node.h"

/// LiteRT's reference kernels for quantized operators, to the bit. Here are those that
/// `lower_quantization` cannot tell from a float operator between Dequantize and Quantize. Whether
/// a factor is computed in float or in double is as in LiteRT: it decides the last bit.
namespace nncc::tensorflow {

/// Integers of 8 or 16 bits with one scale.
struct Operand {
  Term integers;
  float scale = 1;
  int64_t zero = 0;

  bool is_byte() const { return nncc::is_byte(integers.dtype()); }
  /// As int32, less the zero point.
  Term centred() const { return integers.cast(DType::Int32) - static_cast<double>(zero); }
  quantization::Stored stored() const;
  /// `function` of each element, looked up in a table. It is given every integer of the type.
  Term tabulated(const std::function<Term(const Operand&)>& function) const;
};

/// A TFLite node whose inputs are as the file stores them.
class IntegerNode {
 public:
  IntegerNode(Node& node, std::vector<std::optional<Quantization>> inputs)
      : node_(node), inputs_(std::move(inputs)) {}

  Node& node() const { return node_; }
  Builder& builder() const { return node_.builder(); }
  const std::optional<Quantization>& quantization_of(size_t index) const {
    return inputs_.at(index);
  }
  bool has_operand(size_t index) const;
  /// Throws a UserError unless it has it.
  Operand operand(size_t index) const;

  /// Whether the result is as an Operand is. What follows needs that.
  bool has_scaled_result() const;
  DType dtype() const { return node_.declared_result(0).dtype.value(); }
  float scale() const { return node_.declared_result(0).quantization.value().scales[0]; }
  int64_t zero() const { return node_.declared_result(0).quantization.value().zero_points[0]; }
  quantization::Destination destination() const;

  /// The result, from its steps: with the zero point, saturated, and activated.
  Value finish(const Term& steps) const;
  /// Applies the fused activation to a result.
  Value activated(Value integers) const;
  /// Keeps a result between two real numbers.
  Value bounded(Value integers, float lowest, float highest) const;

 private:
  Node& node_;
  std::vector<std::optional<Quantization>> inputs_;
};

struct IntegerKernel {
  /// Separated by spaces.
  std::string_view names;
  /// Gives nothing where the operator is to be imported on floats.
  std::optional<Value> (*import)(const IntegerNode&);
  /// The input that has to be an Operand.
  size_t operand = 0;
  bool gives_bools = false;
};

/// One table per file.
std::span<const IntegerKernel> curve_kernels();
std::span<const IntegerKernel> pointwise_kernels();
std::span<const IntegerKernel> product_kernels();
std::span<const IntegerKernel> reduction_kernels();
std::span<const IntegerKernel> resize_kernels();

/// Empty if no kernel takes it.
std::optional<Value> import_on_integers(const IntegerNode& node);

}  // namespace nncc::tensorflow
