#pragma once

#include <map>
#include <set>
#include <span>

#include "codegen/target/platform.h"
#include "support/files.h"

namespace nncc {

/// A C name as the platform's objects spell it.
std::string mangled(std::string_view name, const Platform& platform);

/// Cached objects know no library's name. This gives it to the helpers that an object calls or
/// defines, and applies `renamed`, which has C names.
std::string with_library_symbols(const std::string& object, const Platform& platform,
                                 std::string_view library,
                                 const std::map<std::string, std::string>& renamed = {});

/// What `objects` need and none of them defines, as they spell it.
std::set<std::string> undefined_symbols(std::span<const Path> objects);

}  // namespace nncc
