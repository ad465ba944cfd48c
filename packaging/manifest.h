#pragma once

#include <nlohmann/json.hpp>

#include "packaging/library.h"

namespace nncc {

using Json = nlohmann::ordered_json;

/// NAME.json. Its fields are promised to users: they may be added to, and never changed.
Json make_manifest(std::span<const Library> libraries);

/// Bytes that are not UTF-8, which a model's names may hold, become U+FFFD.
std::string to_json_text(const Json& json);

}  // namespace nncc
