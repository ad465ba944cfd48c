#include "schedules/packings/products.h"

#include "compiler/types/split.h"

namespace nncc::packing {

int64_t Panels::bytes() const {
  return source.batches.count() * order.elements() * byte_size(source.words.word()) +
         source.sums_bytes();
}

std::string Panels::pack(const Tensor& weights) const {
  const Tensor words = source.words.of(weights);
  std::string packed(bytes() - source.sums_bytes(), '\0');
  with_storage_type(words.dtype(), [&]<typename T>(std::type_identity<T>) {
    for (int64_t batch = 0; batch < source.batches.count(); ++batch) {
      for (int64_t row = 0; row < order.rows; ++row) {
        T* const first =
            reinterpret_cast<T*>(packed.data()) + batch * order.elements() + order.row_start(row);
        order.copy_row(&words.elements<T>()[source.start_of(batch, row)], source.column_stride,
                       [&](int64_t panel) { return first + panel * order.panel_elements(); });
      }
    }
  });
  packed += source.sums_of(weights);
  return packed;
}

int64_t Tiles::bytes() const {
  return round_up(source.columns, side) * round_up(source.rows.count(), side) *
             byte_size(source.words.word()) +
         source.sums_bytes();
}

std::string Tiles::pack(const Tensor& weights) const {
  const Tensor words = source.words.of(weights);
  std::string packed(bytes() - source.sums_bytes(), '\0');
  const Split panels = Split::of(ceil_div(source.columns, side), 2);
  const int64_t panel_words = 2 * side * round_up(source.rows.count(), side);
  for (int64_t k = 0; k < source.rows.count(); ++k) {
    const int32_t* const row = &words.elements<int32_t>()[source.start_of(0, k)];
    for (int64_t first = 0; first < source.columns; first += side) {
      const int64_t panel = first / side / 2;
      const int64_t tile = k / side * panels.size(panel) + first / side % 2;
      std::copy_n(row + first, std::min(side, source.columns - first),
                  reinterpret_cast<int32_t*>(packed.data()) + panel * panel_words +
                      (tile * side + k % side) * side);
    }
  }
  packed += source.sums_of(weights);
  return packed;
}

int64_t AlongDepth::bytes() const {
  return source.rows.count() / depth * round_up(depth, lanes) * source.columns *
         byte_size(DType::Float32);
}

std::string AlongDepth::pack(const Tensor& weights) const {
  const Split vectors = Split::of(depth, lanes, Tail::Overlap);
  const std::vector<double> values = weights.reals();
  std::vector<float> packed;
  for (int64_t first = 0; first < source.rows.count(); first += depth) {
    for (int64_t vector = 0; vector < vectors.tiles().value(); ++vector) {
      for (int64_t column = 0; column < source.columns; ++column) {
        for (int64_t k = vectors.start(vector); k < vectors.start(vector) + lanes; ++k) {
          const int64_t position = source.start_of(0, first + k) + column * source.column_stride;
          packed.push_back(k < vector * lanes ? 0 : static_cast<float>(values[position]));
        }
      }
    }
  }
  return {reinterpret_cast<const char*>(packed.data()), packed.size() * sizeof(float)};
}

}  // namespace nncc::packing
