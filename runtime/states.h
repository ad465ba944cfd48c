#pragma once

#include "runtime/arguments.h"

namespace nncc::runtime {

/// One state of a context. It lies at the start of a dense tensor of its largest shape.
class StateAccess {
 public:
  StateAccess(const nncc_tensor_info& info, char* data, int64_t* sizes, Message& message)
      : info_(info), data_(data), sizes_(sizes), message_(message) {}

  nncc_status read(nncc_tensor& tensor) const {
    if (tensor.data != nullptr) {
      const uint64_t room = tensor.capacity != 0 ? tensor.capacity : stated_bytes(tensor);
      const auto bytes = static_cast<uint64_t>(count(sizes_, 0, info_.rank) * element_bytes());
      if (room < bytes) {
        complain() << " needs " << static_cast<int64_t>(bytes) << " bytes, and has room for "
                   << static_cast<int64_t>(room);
        return NNCC_ERROR_SHAPE;
      }
      exchange(static_cast<char*>(tensor.data), /*writes=*/false);
    }
    tensor.dtype = info_.dtype;
    tensor.rank = info_.rank;
    for (int32_t axis = 0; axis < info_.rank; ++axis) tensor.shape[axis] = sizes_[axis];
    return NNCC_OK;
  }

  nncc_status write(const nncc_tensor& tensor) const {
    if (tensor.dtype != info_.dtype) {
      complain() << " holds " << element_type(info_.dtype).name << ", and not "
                 << element_type(tensor.dtype).name;
      return NNCC_ERROR_TYPE;
    }
    bool fits = tensor.rank == info_.rank;
    for (int32_t axis = 0; fits && axis < info_.rank; ++axis)
      fits = allows(axis, tensor.shape[axis]);
    if (!fits) {
      append_shape(describe_room() << ", and not ", tensor.shape, tensor.shape, tensor.rank);
      return NNCC_ERROR_SHAPE;
    }
    if (tensor.data == nullptr && count(tensor.shape, 0, info_.rank) > 0) {
      complain() << " cannot be written from NULL";
      return NNCC_ERROR_ARGUMENT;
    }
    for (int32_t axis = 0; axis < info_.rank; ++axis) sizes_[axis] = tensor.shape[axis];
    exchange(static_cast<char*>(tensor.data), /*writes=*/true);
    return NNCC_OK;
  }

  nncc_status cut(int32_t axis, int64_t size) const {
    if (const nncc_status status = check_size(axis, size)) return status;
    if (size > sizes_[axis]) {
      complain() << " has only " << sizes_[axis] << " entries, and cannot be cut to " << size;
      return NNCC_ERROR_SHAPE;
    }
    sizes_[axis] = size;
    return NNCC_OK;
  }

  nncc_status reorder(int32_t axis, const int64_t* order, int64_t entries) const {
    if (const nncc_status status = check_size(axis, entries)) return status;
    if (entries > kStagedBytes || (order == nullptr && entries > 0)) {
      complain() << " needs an order of at most " << kStagedBytes << " entries";
      return NNCC_ERROR_ARGUMENT;
    }
    for (int64_t i = 0; i < entries; ++i) {
      if (order[i] >= 0 && order[i] < sizes_[axis]) continue;
      complain() << " has no entry " << order[i] << ", but " << sizes_[axis] << " of them";
      return NNCC_ERROR_RANGE;
    }
    // Entries may swap their places, so the same few bytes of each are set aside first.
    const auto stride =
        static_cast<intptr_t>(count(info_.shape, axis + 1, info_.rank) * element_bytes());
    const intptr_t most = kStagedBytes / static_cast<intptr_t>(entries > 0 ? entries : 1);
    char staged[kStagedBytes];
    for_each_run(axis, [&](char* run, intptr_t bytes) {
      for (intptr_t done = 0; done < bytes; done += most) {
        const intptr_t each = bytes - done < most ? bytes - done : most;
        for (intptr_t i = 0; i < entries; ++i) {
          if (order[i] != i) copy(staged + i * each, run + order[i] * stride + done, each);
        }
        for (intptr_t i = 0; i < entries; ++i) {
          if (order[i] != i) copy(run + i * stride + done, staged + i * each, each);
        }
      }
    });
    sizes_[axis] = entries;
    return NNCC_OK;
  }

 private:
  /// Less than a page, for which some systems would call a helper.
  static constexpr int64_t kStagedBytes = 2048;

  static int64_t count(const int64_t* shape, int32_t first, int32_t end) {
    int64_t all = 1;
    for (int32_t axis = first; axis < end; ++axis) all *= shape[axis];
    return all;
  }

  static void copy(char* target, const char* source, intptr_t bytes) {
    constexpr intptr_t kAtOnce = 32;
    intptr_t done = 0;
    for (; done + kAtOnce <= bytes; done += kAtOnce)
      __builtin_memcpy_inline(target + done, source + done, kAtOnce);
    for (; done < bytes; ++done) target[done] = source[done];
  }

  int64_t element_bytes() const { return static_cast<int64_t>(element_type(info_.dtype).bytes); }
  bool allows(int32_t axis, int64_t size) const {
    return size >= info_.least_shape[axis] && size <= info_.shape[axis];
  }
  /// 0 unless it has the state's type, and a shape that the state can have.
  uint64_t stated_bytes(const nncc_tensor& tensor) const {
    bool fits = tensor.dtype == info_.dtype && tensor.rank == info_.rank;
    for (int32_t axis = 0; fits && axis < info_.rank; ++axis)
      fits = allows(axis, tensor.shape[axis]);
    return fits ? count(tensor.shape, 0, info_.rank) * element_bytes() : 0;
  }

  Message& complain() const { return message_ << "the state '" << info_.name << '\''; }
  Message& describe_room() const {
    return append_shape(complain() << " can have the shape ", info_.least_shape, info_.shape,
                        info_.rank);
  }

  nncc_status check_size(int32_t axis, int64_t size) const {
    const bool has_axis = axis >= 0 && axis < info_.rank;
    if (has_axis && allows(axis, size)) return NNCC_OK;
    describe_room() << ", and not " << size << " entries on axis " << int64_t{axis};
    return has_axis ? NNCC_ERROR_SHAPE : NNCC_ERROR_ARGUMENT;
  }

  /// Visits the stretches of adjacent bytes in order. Of `fixed_axis`, it visits the first entry.
  template <typename Visit>
  void for_each_run(int32_t fixed_axis, const Visit& visit) const {
    int32_t outer = info_.rank;
    while (outer > fixed_axis + 1 && (outer == info_.rank || sizes_[outer] == info_.shape[outer]))
      --outer;
    const auto bytes = static_cast<intptr_t>(count(sizes_, outer, info_.rank) * element_bytes());
    int64_t runs = bytes > 0 ? 1 : 0;
    for (int32_t axis = 0; axis < outer; ++axis) runs *= axis == fixed_axis ? 1 : sizes_[axis];
    for (intptr_t run = 0; run < runs; ++run) {
      int64_t offset = 0;
      intptr_t rest = run;
      for (int32_t axis = outer - 1; axis >= 0; --axis) {
        if (axis == fixed_axis) continue;
        const auto size = static_cast<intptr_t>(sizes_[axis]);
        offset += rest % size * count(info_.shape, axis + 1, info_.rank);
        rest /= size;
      }
      visit(data_ + offset * element_bytes(), bytes);
    }
  }

  void exchange(char* dense, bool writes) const {
    for_each_run(-1, [&](char* run, intptr_t bytes) {
      writes ? copy(run, dense, bytes) : copy(dense, run, bytes);
      dense += bytes;
    });
  }

  const nncc_tensor_info& info_;
  char* data_;
  int64_t* sizes_;
  Message& message_;
};

}  // namespace nncc::runtime
