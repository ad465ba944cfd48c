#include "frontends/narrow_integers.h"

#include "support/budget.h"

namespace nncc {

std::optional<NarrowInteger> narrow_integer_named(std::string_view type_name) {
  if (type_name == "int2") return NarrowInteger{2, -2};
  if (type_name == "uint2") return NarrowInteger{2, 0};
  if (type_name == "int4") return NarrowInteger{4, -8};
  if (type_name == "uint4") return NarrowInteger{4, 0};
  return std::nullopt;
}

std::string unpack_integers(std::string_view packed, int64_t count, const NarrowInteger& type) {
  const int64_t bytes = ceil_div(count * type.bits, 8);
  require(std::ssize(packed) == bytes, "{} integers of {} bits need {} bytes, and have {}", count,
          type.bits, bytes, packed.size());
  Budget::spend_on_constant(count);
  std::string values(count, '\0');
  for (int64_t i = 0; i < count; ++i) {
    const int64_t field = static_cast<uint8_t>(packed[i * type.bits / 8]) >> (i * type.bits % 8);
    values[i] = static_cast<char>((field - type.lowest) % (int64_t{1} << type.bits) + type.lowest);
  }
  return values;
}

}  // namespace nncc
