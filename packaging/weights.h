#pragma once

#include "packaging/library.h"
#include "support/files.h"

/// Weights are packed and written one block at a time, so that they are never all in memory.
namespace nncc {

/// A file of weights up to its checksum. It is equal for libraries that read their weights alike
/// and do the same with them, whatever their values, the library's name and the operating system.
std::string weights_header(const Library& library);

using TakePart = std::function<void(int64_t offset, std::string_view bytes)>;
/// Between the parts, and after them, the file has zeros.
void for_each_part_of_weights_file(const Library& library, const TakePart& take);

void write_weights_file(const Library& library, const Path& path);
/// An object that defines `weights_symbol`.
void write_weights_object(const Library& library, const Path& path);

}  // namespace nncc
