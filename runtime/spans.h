/* clang-format off */
/* The part of a header's C++ wrapper that all models share. nncc copies what follows the next two
 * lines. Released text may only grow. */
#pragma once
#include <stddef.h>
#ifndef NNCC_SPANS_1
#define NNCC_SPANS_1
/* Elements that lie side by side: an array, a std::vector, a std::span, or a pointer and a count. */
template <typename T>
struct nncc_span {
  nncc_span(T *first, size_t count) : data(first), size(count) {}
  template <size_t N>
  nncc_span(T (&array)[N]) : data(array), size(N) {}
  template <typename Container>
  nncc_span(Container &&container, decltype(container.size()) * = nullptr)
      : data(container.data()), size(container.size()) {}

  T *data;
  size_t size;
};

/* The bytes of an image, whose rows start row_bytes apart. 0 means that they have no padding. */
struct nncc_image {
  nncc_image(nncc_span<const unsigned char> pixels, size_t stride = 0)
      : bytes(pixels), row_bytes(stride) {}

  bool holds(size_t rows, size_t dense_row_bytes) const {
    const size_t stride = row_bytes != 0 ? row_bytes : dense_row_bytes;
    return bytes.size >= dense_row_bytes && (bytes.size - dense_row_bytes) / stride >= rows - 1;
  }

  nncc_span<const unsigned char> bytes;
  size_t row_bytes;
};
#endif /* NNCC_SPANS_1 */
