#pragma once

#include "frontends/declared.h"
#include "frontends/tensorflow/formats/tflite_generated.h"

namespace nncc::tensorflow {

/// A FlatBuffer vector that may be absent.
template <typename T>
Ints to_ints(const flatbuffers::Vector<T>* values) {
  return values != nullptr ? Ints(values->begin(), values->end()) : Ints();
}

DeclaredTensor declare_lite_tensor(const lite::Tensor& tensor);
/// A sparse one is made dense.
Tensor decode_lite_tensor(const lite::Tensor& tensor, std::string_view data);
/// What a variable tensor starts as: zeros, or for int8 its zero point.
Tensor initial_state(const lite::Tensor& tensor);

}  // namespace nncc::tensorflow
