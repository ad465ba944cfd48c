#pragma once

#include "frontends/tensorflow/formats/tensorflow.pb.h"
#include "frontends/tensorflow/network.h"

/// From TensorFlow's messages to nncc's types.
namespace nncc::tensorflow {

/// Takes the content, to free it before the weights are worked on. `what` is for the error.
void parse_message(std::string content, google::protobuf::Message& message, std::string_view what);

/// As NumPy spells it, if NumPy has it.
std::string type_name_of(int type);
/// Throws a UserError if nncc lacks it.
DType decode_dtype(int type);
/// `shape` may be null.
DeclaredTensor decode_declaration(int type, const proto::Shape* shape);
Ints decode_sizes(const proto::Shape& shape);
Tensor decode_tensor(const proto::Tensor& tensor);

}  // namespace nncc::tensorflow
