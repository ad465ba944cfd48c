#include "frontends/tensorflow/complex_bits.h"

namespace nncc::tensorflow {

using enum ScalarOp;
using compose::Complex;
using compose::Term;

Complex unpack_complex(Builder& builder, Value bits) {
  require(builder.dtype(bits) == DType::UInt64, "expected complex numbers, and got {}",
          to_string(builder.type(bits)));
  const auto part = [&](Value word) {
    return Term{&builder,
                builder.add(op::BitCast{DType::Float32}, {builder.cast(word, DType::UInt32)})};
  };
  return {part(bits), part(builder.apply(ShiftRight, bits, 32))};
}

Value pack_complex(const Complex& x) {
  Builder& builder = *x.real.builder;
  const auto bits = [&](const Term& part) {
    require(part.dtype() == DType::Float32, "only complex64 is supported");
    return builder.cast(builder.add(op::BitCast{DType::UInt32}, {part.value}), DType::UInt64);
  };
  return builder.apply(Or, {bits(x.real), builder.apply(ShiftLeft, bits(x.imaginary), 32)});
}

}  // namespace nncc::tensorflow
