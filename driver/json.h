#pragma once

#include "packaging/manifest.h"

namespace nncc {

/// In ASCII. Bytes that are not UTF-8, which names and paths may hold, become U+FFFD.
inline std::string on_one_line(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace nncc
