#pragma once

namespace onnx {
class ModelProto;
}

namespace nncc::onnx_import {

/// Replaces each call of one of the model's own functions by its body, where names become
/// "call/name".
void inline_functions(onnx::ModelProto& model);

}  // namespace nncc::onnx_import
