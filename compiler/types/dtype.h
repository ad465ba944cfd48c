#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "support/error.h"

namespace nncc {

/// The numbers are those of NNCC_BOOL and its kin in generated headers, and never change.
enum class DType : uint8_t {
  Index = 0,  ///< A coordinate in a tensor expression. No tensor has this type.
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// As NumPy spells it.
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
int64_t byte_size(DType dtype);
/// For 1, 2, 4 or 8 bytes.
DType signed_integer_of(int64_t bytes);

constexpr bool is_float(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_short_float(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }
constexpr bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::Bool; }

/// Storage for the 16-bit floats, which C++20 lacks. Conversions round to nearest, ties to even.
template <int kExponentBits>
class ShortFloat {
 public:
  explicit ShortFloat(double value);
  explicit operator double() const;

 private:
  uint16_t bits_ = 0;
};
using Float16 = ShortFloat<5>;
using BFloat16 = ShortFloat<8>;

/// Calls `action` with a std::type_identity of the type that stores an element of `dtype`.
template <typename Action>
decltype(auto) with_storage_type(DType dtype, const Action& action) {
  switch (dtype) {
    case DType::Int8:
      return action(std::type_identity<int8_t>{});
    case DType::Int16:
      return action(std::type_identity<int16_t>{});
    case DType::Int32:
      return action(std::type_identity<int32_t>{});
    case DType::Index:
    case DType::Int64:
      return action(std::type_identity<int64_t>{});
    case DType::Bool:
    case DType::UInt8:
      return action(std::type_identity<uint8_t>{});
    case DType::UInt16:
      return action(std::type_identity<uint16_t>{});
    case DType::UInt32:
      return action(std::type_identity<uint32_t>{});
    case DType::UInt64:
      return action(std::type_identity<uint64_t>{});
    case DType::Float16:
      return action(std::type_identity<Float16>{});
    case DType::BFloat16:
      return action(std::type_identity<BFloat16>{});
    case DType::Float32:
      return action(std::type_identity<float>{});
    case DType::Float64:
      return action(std::type_identity<double>{});
  }
  bug("unknown element type");
}

/// The least and greatest values of a bool or integer type. uint64's are given as their bits.
int64_t lowest_integer(DType dtype);
int64_t highest_integer(DType dtype);

/// Drops the fraction; NaN gives 0 and what is out of range gives the nearest bound.
int64_t saturate_to_integer(double value, DType dtype);

}  // namespace nncc
