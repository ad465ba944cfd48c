#pragma once

#include "compiler/ir/builder.h"

namespace onnx {
class NodeProto;
}

namespace nncc::onnx_import {

/// Importers know operators from this opset on.
constexpr int64_t kFirstModernOpset = 7;

/// Makes a standard node of an earlier opset, and its inputs, what they would be in that one.
void upgrade_old_node(onnx::NodeProto& node, int64_t opset,
                      std::vector<std::optional<Value>>& inputs, Builder& builder);

}  // namespace nncc::onnx_import
