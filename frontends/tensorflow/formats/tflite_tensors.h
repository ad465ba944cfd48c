#pragma once

#include "frontends/tensorflow/formats/tflite_fields.h"

namespace nncc::tensorflow {

/// Where a tensor that is quantized in blocks has its parameters.
struct BlockLayout {
  Ints block;
  /// Numbers of tensors, of which -1 is none.
  int64_t scales = 0;
  int64_t zero_points = -1;
};

/// Empty if it has no blocks.
std::optional<BlockLayout> block_layout_of(const lite::Tensor& tensor);
/// Why nncc cannot give the tensor its meaning, or nothing.
std::string obstacle_of(const lite::Tensor& tensor, bool is_constant);

DeclaredTensor declare_lite_tensor(const lite::Tensor& tensor);
/// A sparse one is made dense, and integers of a few bits become int8.
Tensor decode_lite_tensor(const lite::Tensor& tensor, std::string_view data);
/// What a variable tensor starts as: zeros, or for int8 its zero point.
Tensor initial_state(const lite::Tensor& tensor);

}  // namespace nncc::tensorflow
