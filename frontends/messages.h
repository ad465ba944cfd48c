#pragma once

#include <google/protobuf/unknown_field_set.h>

#include "support/error.h"

namespace nncc {

/// A field that a later version of a format has added may change what a message means. Protobuf
/// also keeps a value that an enum lacks as such a field.
template <typename Message>
void check_fields_are_known(const Message& message, std::string_view what) {
  const auto& stored = message.unknown_fields();
  if (stored.empty()) return;
  int number = 0;
  // Messages without reflection, as ONNX's are, keep them as bytes.
  if constexpr (std::is_convertible_v<decltype(stored), const std::string&>) {
    google::protobuf::UnknownFieldSet parsed;
    if (parsed.ParseFromString(stored) && !parsed.empty()) number = parsed.field(0).number();
  } else {
    number = stored.field(0).number();
  }
  fail("{} sets field {} in a way that nncc does not know", what, number);
}

}  // namespace nncc
