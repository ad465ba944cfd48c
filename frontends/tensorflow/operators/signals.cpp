// Fourier transforms, and what makes complex numbers or takes them apart.

#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/complex_bits.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using compose::Complex;
using compose::Term;

Complex complex_input(Node& node) {
  node.ignore("Tout");
  return unpack_complex(node.builder(), node.input(0));
}

/// Over the last `kAxes` axes. Of a real signal's spectrum, the last of them has only one half.
template <int64_t kAxes, bool kIsInverse, bool kIsReal>
Values transform(Node& node) {
  Builder& builder = node.builder();
  for (const char* name : {"Tcomplex", "Treal"}) node.ignore(name);
  const Shape given = builder.shape(node.input(0));
  const int64_t first = std::ssize(given) - kAxes;
  require(first >= 0, "a transform over {} axes cannot take shape {}", kAxes, given);
  const Shape lengths = kIsReal ? node.shape_input(1) : Shape(given.begin() + first, given.end());
  require(lengths.size() == kAxes, "expected {} lengths, and got {}", kAxes, lengths);
  Value x = kIsReal && !kIsInverse ? compose::insert_axes(builder, node.input(0), {-1})
                                   : complex_input(node).joined();
  for (int64_t step = 0; step < kAxes; ++step) {
    const int64_t axis = kIsInverse ? step : kAxes - 1 - step;
    if (lengths[axis] == 1 && builder.shape(x)[first + axis] == 1 && axis != kAxes - 1) continue;
    x = compose::transform(builder, x, first + axis,
                           {lengths[axis], kIsInverse, kIsReal && axis == kAxes - 1});
  }
  const Complex result = Complex::of(builder, x);
  return {kIsReal && kIsInverse ? result.real.value : pack_complex(result)};
}

Values make_complex(Node& node) {
  node.ignore("Tout");
  return {pack_complex({{&node.builder(), node.input(0)}, {&node.builder(), node.input(1)}})};
}

Values real(Node& node) { return {complex_input(node).real.value}; }
Values imaginary(Node& node) { return {complex_input(node).imaginary.value}; }
Values conjugate(Node& node) { return {pack_complex(complex_input(node).conjugate())}; }

/// In float64, where the squares neither overflow nor vanish.
Values magnitude(Node& node) {
  const Complex x = complex_input(node);
  const auto square = [](const Term& part) {
    return part.cast(DType::Float64) * part.cast(DType::Float64);
  };
  return {(square(x.real) + square(x.imaginary)).apply(Sqrt).cast(DType::Float32).value};
}

Values angle(Node& node) {
  const Complex x = complex_input(node);
  return {compose::atan2(node.builder(), x.imaginary.value, x.real.value)};
}

constexpr Operator kSignalOperators[] = {
    {"Angle", "", angle},
    {"Complex", "", make_complex},
    {"ComplexAbs", "COMPLEX_ABS", magnitude},
    {"Conj", "", conjugate},
    {"FFT", "", transform<1, false, false>},
    {"FFT2D", "", transform<2, false, false>},
    {"FFT3D", "", transform<3, false, false>},
    {"IFFT", "", transform<1, true, false>},
    {"IFFT2D", "", transform<2, true, false>},
    {"IFFT3D", "", transform<3, true, false>},
    {"IRFFT", "", transform<1, true, true>},
    {"IRFFT2D", "", transform<2, true, true>},
    {"IRFFT3D", "", transform<3, true, true>},
    {"Imag", "IMAG", imaginary},
    {"RFFT", "", transform<1, false, true>},
    {"RFFT2D", "RFFT2D", transform<2, false, true>},
    {"RFFT3D", "", transform<3, false, true>},
    {"Real", "REAL", real},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace nncc::tensorflow
