#pragma once

#include <map>
#include <string>

#include "compiler/types/tensor.h"
#include "support/outputs.h"

namespace nncc {

using NamedTensors = std::map<std::string, Tensor>;

/// The .npy format, versions 1 to 3, in either byte order and in C or Fortran order.
Tensor decode_npy(std::string_view bytes);
std::string encode_npy(const Tensor& tensor);

Tensor read_npy(const Path& path);

/// A .npz file, or a .npy file, whose array then has the empty name. The content decides which.
NamedTensors read_arrays(const Path& path);

/// As a .npy file if the path says so, and else as a .npz.
std::string encode_arrays(const Path& path, const NamedTensors& tensors);
FileKind kind_of_arrays(const Path& path);

}  // namespace nncc
