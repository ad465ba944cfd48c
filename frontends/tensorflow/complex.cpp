#include "frontends/tensorflow/complex.h"

#include "frontends/tensorflow/complex_bits.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using compose::Complex;
using compose::Term;

bool is_among(const std::string& op, std::string_view names) {
  return std::ranges::count(split(names, " "), op) > 0;
}

bool is_signal_operator(const std::string& op) {
  return std::ranges::any_of(signal_operators(), [&](const Operator& row) {
    return is_among(op, row.names) || is_among(op, row.lite_names);
  });
}

constexpr std::string_view kMovingOperators =
    "BroadcastTo ConcatV2 ExpandDims GatherNd GatherV2 Identity IdentityN If MirrorPad Pack Pad "
    "PadV2 PartitionedCall Rank Reshape ReverseV2 Roll Select SelectV2 Shape ShapeN Size Slice "
    "Snapshot Split SplitV Squeeze StatelessIf StatelessWhile StopGradient StridedSlice Tile "
    "Transpose Unpack While ZerosLike BROADCAST_TO CONCATENATION EXPAND_DIMS GATHER GATHER_ND IF "
    "PACK PAD RANK RESHAPE REVERSE_V2 SELECT SELECT_V2 SHAPE SLICE SPLIT SPLIT_V SQUEEZE "
    "STRIDED_SLICE TILE TRANSPOSE UNPACK WHILE ZEROS_LIKE";

Value cast(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  node.ignore("Truncate");
  const std::string to = node.is_lite() ? node.declared_result(0).type_name
                                        : node.attribute<std::string>("DstT").value_or("");
  const bool is_complex = node.is_lite() ? builder.dtype(x) == DType::UInt64
                                         : node.attribute<std::string>("SrcT") == "complex64";
  if (to != "complex64") {
    const DType dtype = node.result_type("DstT", DType::Float32);
    require(dtype != DType::Bool, "a cast of complex numbers to bool is not supported");
    return unpack_complex(builder, x).real.cast(dtype).value;
  }
  const Term real = Term{&builder, x}.cast(DType::Float32);
  return is_complex ? x : pack_complex({real, real.of(0)});
}

/// Both are first scaled, so that no square overflows.
Complex quotient(const Complex& x, const Complex& y) {
  const Term scale = y.real.apply(Abs).apply(Max, y.imaginary.apply(Abs));
  const Complex unit = {y.real / scale, y.imaginary / scale};
  const Term norm = unit.real * unit.real + unit.imaginary * unit.imaginary;
  const Complex turned = Complex{x.real / scale, x.imaginary / scale} * unit.conjugate();
  return {turned.real / norm, turned.imaginary / norm};
}

Complex compute(Node& node) {
  const std::string& op = node.op();
  const auto input = [&](size_t index) {
    return unpack_complex(node.builder(), node.input(index));
  };
  if (is_among(op, "Mul MUL")) return input(0) * input(1);
  if (is_among(op, "Square SQUARE")) return input(0) * input(0);
  if (is_among(op, "Div RealDiv DIV")) return quotient(input(0), input(1));
  if (is_among(op, "Neg NEG")) return {-input(0).real, -input(0).imaginary};
  if (is_among(op, "Exp EXP")) {
    const auto [real, angle] = input(0);
    return {real.apply(Exp) * angle.apply(Cos), real.apply(Exp) * angle.apply(Sin)};
  }
  require(is_among(op, "Add AddV2 ADD Sub SUB"), "it is not supported for complex numbers");
  node.ignore("pot_scale_int16");
  const ScalarOp combine = is_among(op, "Sub SUB") ? Subtract : Add;
  return {input(0).real.apply(combine, input(1).real),
          input(0).imaginary.apply(combine, input(1).imaginary)};
}

}  // namespace

bool has_complex_numbers(const Network& network, const SourceNode& node) {
  const auto gives_them = [](const SourceNode& some, int64_t output) {
    return output < std::ssize(some.results) && some.results[output].type_name == "complex64";
  };
  return is_signal_operator(node.op) || gives_them(node, 0) ||
         std::ranges::any_of(
             node.attributes,
             [](const auto& attribute) { return attribute.second == Attribute("complex64"); }) ||
         std::ranges::any_of(node.inputs, [&](const std::optional<Edge>& edge) {
           return edge && gives_them(network[*edge], edge->output);
         });
}

Values import_on_complex_numbers(Node& node) {
  require(node.attribute<std::string>("fused_activation").value_or("NONE") == "NONE",
          "complex numbers take no activation");
  if (is_signal_operator(node.op()) || is_among(node.op(), kMovingOperators))
    return import_unfused(node);
  return {is_among(node.op(), "Cast CAST") ? cast(node) : pack_complex(compute(node))};
}

}  // namespace nncc::tensorflow
