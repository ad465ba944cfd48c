#include "schedules/packings/window.h"

#include "compiler/types/split.h"

namespace nncc::packing {
namespace {

Tensor converted(const Tensor& weights, DType dtype) {
  if (is_float(dtype)) return Tensor::of_reals(dtype, weights.sizes(), weights.reals());
  Ints values = weights.integers();
  for (int64_t& value : values) value = static_cast<uint16_t>(value);
  return Tensor::of_integers(dtype, weights.sizes(), values);
}

}  // namespace

int64_t Window::bytes() const {
  return round_up(outputs, lanes) * rows * columns * depth * byte_size(dtype);
}

std::string Window::pack(const Tensor& weights) const {
  const Tensor elements = converted(weights, dtype);
  const Split vectors = Split::of(outputs, lanes, Tail::Overlap);
  const int64_t width = byte_size(dtype);
  const int64_t swapped = swaps_lanes ? depth - 1 : 0;
  std::string packed;
  for (int64_t vector = 0; vector < vectors.tiles().value(); ++vector) {
    const int64_t first = vectors.start(vector);
    for (int64_t step = 0; step < rows * columns * depth; ++step) {
      const int64_t tap = step / (depth * columns) * columns + step % columns;
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const int64_t row = tap * depth + (step / columns % depth ^ (lane & swapped));
        packed += elements.bytes().substr((row * outputs + first + lane) * width, width);
      }
    }
  }
  return packed;
}

}  // namespace nncc::packing
