#pragma once

#include "codegen/library/library.h"
#include "compiler/support/files.h"

/// Weights are packed and written one block at a time, so that they are never all in memory.
namespace nncc {

/// The start of a file of weights. It is equal for libraries that read their weights alike and do
/// the same with them, whatever their values, the library's name and the operating system.
std::string weights_header(const Library& library);

/// Hands over each block with its offset from the first.
void for_each_weight_block(const ScheduledProgram& scheduled,
                           const std::function<void(int64_t, std::string_view)>& take);

void write_weights_file(const Library& library, const Path& path);
/// An object that defines `weights_symbol`.
void write_weights_object(const Library& library, const Path& path);

}  // namespace nncc
