#pragma once

#include "frontends/declared.h"
#include "frontends/onnx/meaning.h"
#include "support/files.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
class ValueInfoProto;
}  // namespace onnx

namespace nncc::onnx_import {

/// For a TensorProto.DataType. Throws a UserError for one that nncc lacks.
DType decode_dtype(int64_t data_type);

/// These take the data out of the message, so that a model's weights are in memory only once.
Tensor take_tensor(onnx::TensorProto& proto, const Path& folder);
Tensor take_tensor(onnx::SparseTensorProto& proto, const Path& folder);

DeclaredTensor decode_declaration(const onnx::ValueInfoProto& proto);
DeclaredTensor decode_declaration(const onnx::TensorProto& proto);

/// The same, where strings become their numbers.
Tensor take_tensor(onnx::TensorProto& proto, const Path& folder, Labels& labels);

}  // namespace nncc::onnx_import
