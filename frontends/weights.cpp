#include "frontends/weights.h"

#include "support/budget.h"

namespace nncc {

std::string read_weights(const Path& path, int64_t offset, int64_t length) {
  const int64_t size = size_of_file(path);
  Budget::add_file(path.string(), size);
  // Many tensors may name the same bytes.
  Budget::spend_on_constant(std::clamp<int64_t>(length, 0, size));
  return read_file_part(path, offset, length);
}

Tensor densify(const TensorType& type, Ints positions, std::string values) {
  return Tensor::computed(
      type, [type, positions = std::move(positions), values = std::move(values)]() -> Tensor {
        const int64_t width = byte_size(type.dtype);
        std::string bytes(type.bytes(), '\0');
        for (size_t i = 0; i < positions.size(); ++i)
          values.copy(&bytes[positions[i] * width], width, i * width);
        return {type.dtype, type.sizes(), std::move(bytes)};
      });
}

Tensor fill_up(const TensorType& type, std::string values) {
  return Tensor::computed(type, [type, values = std::move(values)]() -> Tensor {
    const size_t width = byte_size(type.dtype);
    std::string bytes = values;
    bytes.resize(type.bytes());
    for (size_t at = values.size(); !values.empty() && at < bytes.size(); at += width)
      values.copy(&bytes[at], width, values.size() - width);
    return {type.dtype, type.sizes(), std::move(bytes)};
  });
}

}  // namespace nncc
