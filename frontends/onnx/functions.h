#pragma once

#include <cstdint>
#include <optional>

namespace onnx {
class ModelProto;
class NodeProto;
}  // namespace onnx

namespace nncc::onnx_import {

/// Replaces each call of one of the model's own functions by its body, where names become
/// "call/name".
void inline_functions(onnx::ModelProto& model);

/// The standard opset of the function that a node was inlined from, which need not be the model's.
std::optional<int64_t> opset_of_function(const onnx::NodeProto& node);

}  // namespace nncc::onnx_import
