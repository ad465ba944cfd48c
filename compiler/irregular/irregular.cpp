#include "compiler/irregular/call.h"
#include "compiler/irregular/forest.h"
#include "compiler/irregular/fourier.h"
#include "compiler/irregular/random.h"
#include "compiler/irregular/scatter.h"
#include "compiler/irregular/selection.h"
#include "compiler/irregular/sorting.h"

namespace nncc::irregular {
namespace {

template <typename T>
void run(const Call& call, const Extents& extents, void* const* memory, intptr_t task) {
  const auto [rows, columns, count, classes] = extents;
  auto* const positions = static_cast<int32_t*>(memory[0]);
  auto* const scratch = static_cast<int32_t*>(memory[1]);
  const auto* const data = static_cast<const T*>(memory[2]);
  switch (call.algorithm) {
    case Algorithm::TopK:
      return top_k(data + task * columns, columns, count, call.is_sorted, scratch,
                   positions + task * count);
    case Algorithm::Scatter: {
      const auto* const indices = static_cast<const int32_t*>(memory[3]);
      const auto* const updates = static_cast<const T*>(memory[4]);
      auto* const result = static_cast<T*>(memory[0]);
      if (!call.is_wide) return scatter(call.update, extents, data, indices, updates, result);
      auto* const totals = static_cast<double*>(memory[1]);
      scatter(call.update, extents, data, indices, updates, totals);
      for (intptr_t i = 0; i < intptr_t{rows} * columns; ++i) result[i] = static_cast<T>(totals[i]);
      return;
    }
    case Algorithm::NonZero:
      return non_zero(static_cast<const uint8_t*>(memory[2]), columns, positions);
    case Algorithm::Sort:
      return sort_rows(data, rows, columns, positions);
    case Algorithm::Suppress: {
      const auto* const thresholds = static_cast<const float*>(memory[4]);
      return suppress(static_cast<const Box*>(memory[3]) + task / classes * columns,
                      static_cast<const float*>(memory[2]) + task * columns, columns, count,
                      thresholds[0], thresholds[1], scratch, positions + task * count);
    }
    case Algorithm::Fourier:
      return call.element == Element::Float32 ? transform<float>(call, extents, memory, task)
                                              : transform<double>(call, extents, memory, task);
    case Algorithm::Random:
      return draw(extents, static_cast<const Words*>(memory[2]),
                  static_cast<const uint32_t*>(memory[3]), task, positions);
    case Algorithm::Forest:
      return call.element == Element::Float32
                 ? Forest<float, uint32_t>(call.update, extents, memory).run(task)
                 : Forest<double, uint64_t>(call.update, extents, memory).run(task);
  }
}

}  // namespace

void nncc_irregular(const Call* call, const Extents* extents, void* const* memory, int32_t task) {
  switch (call->element) {
    case Element::Int32:
      return run<int32_t>(*call, *extents, memory, task);
    case Element::Int64:
      return run<int64_t>(*call, *extents, memory, task);
    case Element::Float32:
      return run<float>(*call, *extents, memory, task);
    case Element::Float64:
      return run<double>(*call, *extents, memory, task);
  }
}

}  // namespace nncc::irregular
