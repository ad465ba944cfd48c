#pragma once

#include <functional>

#include "support/files.h"

/// The only way into a user's folder. What is there is replaced only if it is empty or of the kind
/// that takes its place, and never if this process has read it, under any name.
namespace nncc {

struct FileKind {
  /// As in "it is not a report from nncc".
  std::string description;
  std::function<bool(const Path&)> matches;

  static FileKind starting_with(std::string start, std::string description);
};

struct OutputFile {
  Path path;
  FileKind kind;
  /// The flags that would choose another place.
  std::string hint;
};

/// Throws a UserError if one may not be written, or if two are the same file. Writing checks again,
/// so this is only to refuse before the work is done.
void check_outputs(const std::vector<OutputFile>& outputs);

/// Writes beside the file and renames, so that a reader sees the old one or the new one. Links and
/// devices are written through.
void write_output(const OutputFile& output, std::string_view contents);

/// Moves all of them out of `staging`, or none.
void publish_outputs(const TemporaryDirectory& staging, const std::vector<OutputFile>& outputs);

}  // namespace nncc
