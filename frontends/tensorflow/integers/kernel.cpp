#include "frontends/tensorflow/integers/kernel.h"

#include <cmath>

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

bool is_scaled(DType dtype, const std::optional<Quantization>& stated) {
  if (!is_integer(dtype) || byte_size(dtype) > 2 || !stated || stated->axis) return false;
  const int64_t zero = stated->zero_points[0];
  return stated->scales[0] > 0 && std::isfinite(stated->scales[0]) &&
         zero >= lowest_integer(dtype) && zero <= highest_integer(dtype);
}

quantization::Encoding encode(Builder& builder, DType dtype, float scale, int64_t zero) {
  return {builder.constant(Tensor::scalar(DType::Float32, scale)),
          builder.constant(Tensor::scalar(dtype, static_cast<double>(zero)))};
}

std::map<std::string, const IntegerKernel*> index_kernels() {
  std::map<std::string, const IntegerKernel*> index;
  for (const auto kernels : {curve_kernels(), pointwise_kernels(), product_kernels(),
                             reduction_kernels(), resize_kernels()}) {
    for (const IntegerKernel& kernel : kernels) {
      for (const std::string& name : split(kernel.names, " ")) index[name] = &kernel;
    }
  }
  return index;
}

}  // namespace

quantization::Stored Operand::stored() const {
  return {integers.value, encode(*integers.builder, integers.dtype(), scale, zero)};
}

Term Operand::tabulated(const std::function<Term(const Operand&)>& function) const {
  Builder& builder = *integers.builder;
  const int64_t lowest = lowest_integer(integers.dtype());
  const Ints all = iota(lowest, highest_integer(integers.dtype()) + 1);
  const Value codes =
      builder.constant(Tensor::of_integers(integers.dtype(), {std::ssize(all)}, all));
  const Term places = integers.cast(DType::Int32) - static_cast<double>(lowest);
  return {&builder, builder.add(op::Gather{0},
                                {function({{&builder, codes}, scale, zero}).value, places.value})};
}

bool IntegerNode::has_operand(size_t index) const {
  return index < inputs_.size() && inputs_[index] &&
         is_scaled(builder().dtype(node_.input(index)), inputs_[index]);
}

Operand IntegerNode::operand(size_t index) const {
  require(has_operand(index), "its input {} is not quantized with one scale", index);
  const Quantization& stated = inputs_[index].value();
  return {{&builder(), node_.input(index)}, stated.scales[0], stated.zero_points[0]};
}

bool IntegerNode::has_scaled_result() const {
  const DeclaredTensor& declared = node_.declared_result(0);
  return declared.dtype && is_scaled(*declared.dtype, declared.quantization);
}

quantization::Destination IntegerNode::destination() const {
  return {encode(builder(), dtype(), scale(), zero()), op::Rounding::Away,
          node_.attribute<std::string>("fused_activation") == "RELU" ||
              node_.attribute<std::string>("fused_activation") == "RELU6"};
}

Value IntegerNode::finish(const Term& steps) const {
  const Term integers =
      clamped(steps + static_cast<double>(zero()), static_cast<double>(lowest_integer(dtype())),
              static_cast<double>(highest_integer(dtype())));
  return activated(integers.cast(dtype()).value);
}

Value IntegerNode::activated(Value integers) const {
  const std::string name =
      node_.word("fused_activation", {"NONE", "RELU", "RELU6", "RELU_N1_TO_1"});
  if (name == "NONE") return integers;
  if (name == "RELU_N1_TO_1") return bounded(integers, -1, 1);
  return bounded(integers, 0, name == "RELU6" ? 6 : INFINITY);
}

Value IntegerNode::bounded(Value integers, float lowest, float highest) const {
  const auto code_of = [&](float real) {
    return static_cast<double>(zero()) + std::round(real / scale());
  };
  if (code_of(lowest) > static_cast<double>(lowest_integer(dtype())))
    integers = builder().apply(Max, integers, code_of(lowest));
  if (code_of(highest) < static_cast<double>(highest_integer(dtype())))
    integers = builder().apply(Min, integers, code_of(highest));
  return integers;
}

std::optional<Value> import_on_integers(const IntegerNode& node) {
  static const auto kKernels = index_kernels();
  const auto found = kKernels.find(node.node().op());
  if (found == kKernels.end()) return std::nullopt;
  const IntegerKernel& kernel = *found->second;
  const bool applies =
      node.has_operand(kernel.operand) && (kernel.gives_bools || node.has_scaled_result());
  return applies ? kernel.import(node) : std::nullopt;
}

}  // namespace nncc::tensorflow
