#pragma once

#include "driver/options.h"
#include "support/outputs.h"

/// The files that flags name for a command to write.
namespace nncc {

OutputFile report_file(const Path& path);
OutputFile dependency_file(const Path& path);
/// Arrays or a picture, by its extension.
OutputFile saved_file(const Path& path);
OutputFile new_log_file(const Path& path);

/// Refuses now, and not after minutes of work, what could not be written then. It knows only the
/// inputs that have been read or named so far.
void check_outputs_of(const Options& options);

}  // namespace nncc
