#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/files.h"

/// The one place where nncc tells what a model's file is.
namespace nncc {

enum class FileFormat : uint8_t { Onnx, GraphDef, SavedModel, TFLite, GraphText };

/// By its start. A protocol buffer has a control character within its first few bytes.
bool is_text(std::string_view content);

/// Tells the format from a file's content. For anything else it throws a UserError that says
/// what the file is, and what to do about it.
FileFormat detect_format(std::string_view content);

/// A model that only its own framework can load.
struct FrameworkFormat {
  /// As _export.py knows it.
  std::string_view key;
  std::string_view description;
  /// It is exported by running it on examples, and so has their sizes afterwards.
  bool is_traced = true;
};

constexpr FrameworkFormat kPythonSource = {"source", "Python source"};

/// Empty for any other file, which is then one for `detect_format`.
std::optional<FrameworkFormat> detect_framework_format(const Path& file);

}  // namespace nncc
