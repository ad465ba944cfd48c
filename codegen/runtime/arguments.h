#pragma once

#include "codegen/runtime/interface.h"
#include "codegen/runtime/text.h"

/// The checks on what a caller passes. Each explains a failure in `message`.
namespace nncc::runtime {

using Message = Text<512>;

/// Ports are the inputs, then the outputs.
inline int32_t port_count(const nncc_network_info& info) {
  return info.input_count + info.output_count;
}

inline const nncc_tensor_info& port_info(const nncc_network_info& info, int32_t port) {
  return port < info.input_count ? *info.inputs[port] : *info.outputs[port - info.input_count];
}

struct ElementType {
  const char* name;
  uintptr_t bytes;
};

inline ElementType element_type(nncc_dtype dtype) {
  static constexpr ElementType kTypes[] = {
      {"no known type", 1}, {"bool", 1},     {"int8", 1},    {"int16", 2},  {"int32", 4},
      {"int64", 8},         {"uint8", 1},    {"uint16", 2},  {"uint32", 4}, {"uint64", 8},
      {"float16", 2},       {"bfloat16", 2}, {"float32", 4}, {"float64", 8}};
  return kTypes[dtype >= NNCC_BOOL && dtype <= NNCC_FLOAT64 ? dtype : 0];
}

inline Message& name_port(Message& message, const nncc_network_info& info, int32_t port) {
  return message << (port < info.input_count ? "input '" : "output '") << port_info(info, port).name
                 << '\'';
}

inline Message& append_shape(Message& message, const int64_t* shape, int32_t rank) {
  if (rank < 0 || rank > NNCC_MAX_RANK) return message << "of rank " << int64_t{rank};
  message << '[';
  for (int32_t axis = 0; axis < rank; ++axis) message << (axis > 0 ? ", " : "") << shape[axis];
  return message << ']';
}

inline nncc_status check_tensor(const nncc_network_info& info, int32_t port,
                                const nncc_tensor& tensor, Message& message) {
  const nncc_tensor_info& expected = port_info(info, port);
  if (tensor.dtype != expected.dtype) {
    name_port(message, info, port) << " has " << element_type(tensor.dtype).name
                                   << ", but the model needs " << element_type(expected.dtype).name;
    return NNCC_ERROR_TYPE;
  }
  bool same_shape = tensor.rank == expected.rank;
  for (int32_t axis = 0; same_shape && axis < tensor.rank; ++axis)
    same_shape = tensor.shape[axis] == expected.shape[axis];
  if (!same_shape) {
    append_shape(name_port(message, info, port) << " has shape ", tensor.shape, tensor.rank);
    append_shape(message << ", but the model needs ", expected.shape, expected.rank);
    return NNCC_ERROR_SHAPE;
  }
  for (const int64_t reserved : tensor.reserved) {
    if (reserved == 0) continue;
    name_port(message, info, port) << " has reserved fields that are not 0";
    return NNCC_ERROR_ARGUMENT;
  }
  return NNCC_OK;
}

/// Of an image: the rows of all its frames.
inline int32_t row_count(const nncc_tensor_info& image) {
  return static_cast<int32_t>(image.shape[0] * image.shape[1]);
}

/// `row_bytes` of 0 means dense. Kernels address an image with 32 bits.
inline nncc_status set_row_padding(const nncc_network_info& info, int32_t port, uint64_t row_bytes,
                                   int32_t* padding, Message& message) {
  const nncc_tensor_info& tensor = port_info(info, port);
  if (tensor.pixel_format == nullptr) {
    if (row_bytes == 0) return NNCC_OK;
    name_port(message, info, port) << " is no image, so its row_bytes must be 0";
    return NNCC_ERROR_ARGUMENT;
  }
  const int64_t dense = tensor.shape[2] * tensor.shape[3];
  const int64_t most = INT32_MAX / row_count(tensor);
  const int64_t given = row_bytes == 0 ? dense : static_cast<int64_t>(row_bytes);
  if (given < dense || given > most) {
    name_port(message, info, port)
        << " has rows of " << given << " bytes, but the model needs " << dense << " to " << most;
    return NNCC_ERROR_ARGUMENT;
  }
  padding[port] = static_cast<int32_t>(given - dense);
  return NNCC_OK;
}

inline nncc_status check_pointers(const nncc_network_info& info, char* const* ports,
                                  const int32_t* row_padding, Message& message) {
  for (int32_t port = 0; port < port_count(info); ++port) {
    const nncc_tensor_info& tensor = port_info(info, port);
    const auto start = reinterpret_cast<uintptr_t>(ports[port]);
    if (tensor.bytes == 0) continue;
    if (start == 0 || start % element_type(tensor.dtype).bytes != 0) {
      name_port(message, info, port)
          << (start == 0 ? " is NULL" : " is not aligned for its element type");
      return NNCC_ERROR_ARGUMENT;
    }
    // Inputs may share memory with each other, since nothing writes them.
    for (int32_t other = 0; port >= info.input_count && other < port; ++other) {
      const auto other_start = reinterpret_cast<uintptr_t>(ports[other]);
      const nncc_tensor_info& other_tensor = port_info(info, other);
      size_t other_bytes = other_tensor.bytes;
      if (other_tensor.pixel_format != nullptr)
        other_bytes += static_cast<size_t>(row_count(other_tensor) - 1) * row_padding[other];
      if (other_bytes == 0 || start >= other_start + other_bytes ||
          other_start >= start + tensor.bytes)
        continue;
      name_port(name_port(message, info, port) << " overlaps ", info, other);
      return NNCC_ERROR_ARGUMENT;
    }
  }
  return NNCC_OK;
}

}  // namespace nncc::runtime
