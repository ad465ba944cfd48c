#pragma once

#include <cstdint>
#include <string_view>

namespace nncc {

enum class FileFormat : uint8_t { Onnx, GraphDef, SavedModel, TFLite, GraphText };

/// By its start. A protocol buffer has a control character within its first few bytes.
bool is_text(std::string_view content);

/// Tells the format from a file's content. For anything else it throws a UserError that says
/// what the file is, and what to do about it.
FileFormat detect_format(std::string_view content);

}  // namespace nncc
