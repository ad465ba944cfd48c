#include "compiler/types/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace nncc {
namespace {

constexpr std::array<std::string_view, 14> kTypeNames = {
    "index",  "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",
    "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};

template <int kExponentBits>
struct ShortFormat {
  static constexpr int kFractionBits = 15 - kExponentBits;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kLeastExponent = 2 - (1 << (kExponentBits - 1));
  static constexpr int kInfinity = ((1 << kExponentBits) - 1) * kOne;
  static constexpr int kSign = 0x8000;
};

}  // namespace

std::string_view name_of(DType dtype) { return kTypeNames.at(static_cast<size_t>(dtype)); }

DType signed_integer_of(int64_t bytes) {
  constexpr std::array kTypes = {DType::Int8, DType::Int16, DType::Int32, DType::Int64};
  return kTypes.at(std::countr_zero(static_cast<uint64_t>(bytes)));
}

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 1; i < kTypeNames.size(); ++i) {
    if (kTypeNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int64_t byte_size(DType dtype) {
  return with_storage_type(dtype,
                           []<typename T>(std::type_identity<T>) -> int64_t { return sizeof(T); });
}

template <int kExponentBits>
ShortFloat<kExponentBits>::ShortFloat(double value) {
  using Format = ShortFormat<kExponentBits>;
  int magnitude = std::isnan(value) ? Format::kInfinity + Format::kOne / 2 : Format::kInfinity;
  if (std::isfinite(value)) {
    // A significand that rounds up to 2.0 carries into the exponent, and so on to infinity.
    const int exponent = std::max(std::ilogb(value), Format::kLeastExponent);
    const double significand = std::ldexp(std::abs(value), Format::kFractionBits - exponent);
    magnitude = std::min(Format::kInfinity, (exponent - Format::kLeastExponent) * Format::kOne +
                                                static_cast<int>(std::nearbyint(significand)));
  }
  bits_ = static_cast<uint16_t>(magnitude + (std::signbit(value) ? Format::kSign : 0));
}

template <int kExponentBits>
ShortFloat<kExponentBits>::operator double() const {
  using Format = ShortFormat<kExponentBits>;
  const int magnitude = bits_ % Format::kSign;
  const int steps = std::max(magnitude / Format::kOne - 1, 0);
  double value = std::ldexp(magnitude - steps * Format::kOne,
                            Format::kLeastExponent + steps - Format::kFractionBits);
  if (magnitude == Format::kInfinity) value = std::numeric_limits<double>::infinity();
  if (magnitude > Format::kInfinity) value = std::numeric_limits<double>::quiet_NaN();
  return bits_ >= Format::kSign ? -value : value;
}

template class ShortFloat<5>;
template class ShortFloat<8>;

int64_t lowest_integer(DType dtype) {
  return dtype == DType::Bool || is_unsigned(dtype) ? 0 : -highest_integer(dtype) - 1;
}

int64_t highest_integer(DType dtype) {
  if (dtype == DType::Bool) return 1;
  const uint64_t unused_bits = 64 - 8 * byte_size(dtype) + (is_unsigned(dtype) ? 0 : 1);
  return static_cast<int64_t>(std::numeric_limits<uint64_t>::max() >> unused_bits);
}

int64_t saturate_to_integer(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  const int64_t lowest = lowest_integer(dtype);
  const int64_t highest = highest_integer(dtype);
  if (value <= static_cast<double>(lowest)) return lowest;
  if (value >= static_cast<double>(static_cast<uint64_t>(highest))) return highest;
  return value < 0 ? static_cast<int64_t>(value)
                   : static_cast<int64_t>(static_cast<uint64_t>(value));
}

}  // namespace nncc
