#pragma once

#include "runtime/description.h"
#include "runtime/interface.h"
#include "runtime/text.h"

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

/// Where `least` differs, a size is a range.
inline Message& append_shape(Message& message, const int64_t* least, const int64_t* shape,
                             int32_t rank) {
  if (rank < 0 || rank > NNCC_MAX_RANK) return message << "of rank " << int64_t{rank};
  message << '[';
  for (int32_t axis = 0; axis < rank; ++axis) {
    message << (axis > 0 ? ", " : "");
    if (least[axis] != shape[axis]) message << least[axis] << "..";
    message << shape[axis];
  }
  return message << ']';
}

/// Whether a size of it is known only at run time.
inline bool is_open(const nncc_tensor_info& tensor) { return tensor.least_shape != tensor.shape; }

/// A run's sizes of a port, as in description.h.
inline int64_t* row_of(char* const* bases, int32_t port) {
  return reinterpret_cast<int64_t*>(bases[kSizesBase]) + size_slot(port, 0);
}

/// Checks a tensor, and writes its `row` of the table of sizes.
inline nncc_status take_tensor(const nncc_network_info& info, int32_t port,
                               const nncc_tensor& tensor, int64_t* row, Message& message) {
  const nncc_tensor_info& expected = port_info(info, port);
  if (tensor.dtype != expected.dtype) {
    name_port(message, info, port) << " has " << element_type(tensor.dtype).name
                                   << ", but the model needs " << element_type(expected.dtype).name;
    return NNCC_ERROR_TYPE;
  }
  const bool is_sized_by_run = port >= info.input_count && is_open(expected);
  if (tensor.reserved[0] != 0 || tensor.reserved[1] != 0) {
    name_port(message, info, port) << " has reserved fields that are not 0";
    return NNCC_ERROR_ARGUMENT;
  }
  if (is_sized_by_run && tensor.capacity != 0) {
    row[kBytesColumn] =
        static_cast<int64_t>(tensor.capacity < expected.bytes ? tensor.capacity : expected.bytes);
    return NNCC_OK;
  }
  bool fits = tensor.rank == expected.rank;
  auto bytes = static_cast<int64_t>(element_type(tensor.dtype).bytes);
  for (int32_t axis = 0; fits && axis < tensor.rank; ++axis) {
    const int64_t size = tensor.shape[axis];
    fits = size >= expected.least_shape[axis] && size <= expected.shape[axis];
    if (fits) bytes *= row[axis] = size;
  }
  if (!fits) {
    append_shape(name_port(message, info, port) << " has shape ", tensor.shape, tensor.shape,
                 tensor.rank);
    append_shape(message << ", but the model needs ", expected.least_shape, expected.shape,
                 expected.rank);
    return NNCC_ERROR_SHAPE;
  }
  row[kBytesColumn] = bytes;
  return NNCC_OK;
}

/// Of an image: the rows of all its frames.
inline int32_t row_count(const int64_t* shape) { return static_cast<int32_t>(shape[0] * shape[1]); }

/// `row_bytes` of 0 means dense. Kernels address an image with 32 bits.
inline nncc_status set_row_padding(const nncc_network_info& info, int32_t port, uint64_t row_bytes,
                                   char* const* bases, Message& message) {
  const nncc_tensor_info& tensor = port_info(info, port);
  if (tensor.pixel_format == nullptr) {
    if (row_bytes == 0) return NNCC_OK;
    name_port(message, info, port) << " is no image, so its row_bytes must be 0";
    return NNCC_ERROR_ARGUMENT;
  }
  const int64_t dense = row_of(bases, port)[2] * row_of(bases, port)[3];
  const int64_t most = INT32_MAX / row_count(tensor.shape);
  const int64_t given = row_bytes == 0 ? dense : static_cast<int64_t>(row_bytes);
  if (given < dense || given > most) {
    name_port(message, info, port)
        << " has rows of " << given << " bytes, but the model needs " << dense << " to " << most;
    return NNCC_ERROR_ARGUMENT;
  }
  reinterpret_cast<int32_t*>(bases[kRowPaddingBase])[port] = static_cast<int32_t>(given - dense);
  return NNCC_OK;
}

/// From the first byte of a port to behind its last.
inline uintptr_t span_of(const nncc_network_info& info, char* const* bases, int32_t port) {
  const int64_t* const row = row_of(bases, port);
  if (port_info(info, port).pixel_format == nullptr) return row[kBytesColumn];
  const int64_t padding = reinterpret_cast<const int32_t*>(bases[kRowPaddingBase])[port];
  return row[kBytesColumn] + (row_count(row) - 1) * padding;
}

/// An empty tensor may be anywhere, so it is given an address that can be read.
inline nncc_status check_pointers(const nncc_network_info& info, char** bases, Message& message) {
  char** const ports = bases + kFirstPortBase;
  for (int32_t port = 0; port < port_count(info); ++port) {
    const auto start = reinterpret_cast<uintptr_t>(ports[port]);
    const uintptr_t bytes = span_of(info, bases, port);
    if (bytes == 0) {
      ports[port] = bases[kSizesBase];
      continue;
    }
    if (start == 0 || start % element_type(port_info(info, port).dtype).bytes != 0) {
      name_port(message, info, port)
          << (start == 0 ? " is NULL" : " is not aligned for its element type");
      return NNCC_ERROR_ARGUMENT;
    }
    // Inputs may share memory with each other, since nothing writes them.
    for (int32_t other = 0; port >= info.input_count && other < port; ++other) {
      const auto other_start = reinterpret_cast<uintptr_t>(ports[other]);
      const uintptr_t other_bytes = span_of(info, bases, other);
      if (other_bytes == 0 || start >= other_start + other_bytes || other_start >= start + bytes)
        continue;
      name_port(name_port(message, info, port) << " overlaps ", info, other);
      return NNCC_ERROR_ARGUMENT;
    }
  }
  return NNCC_OK;
}

}  // namespace nncc::runtime
