#include "compiler/irregular/call.h"
#include "compiler/irregular/scatter.h"
#include "compiler/irregular/top_k.h"

namespace nncc::irregular {
namespace {

template <typename T>
void run(const Call& call, void* const* memory, intptr_t task) {
  const auto* const data = static_cast<const T*>(memory[2]);
  switch (call.algorithm) {
    case Algorithm::TopK:
      return top_k(data + task * call.columns, call.columns, call.count, call.is_sorted,
                   static_cast<int32_t*>(memory[1]),
                   static_cast<int32_t*>(memory[0]) + task * call.count);
    case Algorithm::Scatter:
      return scatter(call, data, static_cast<const int32_t*>(memory[3]),
                     static_cast<const T*>(memory[4]), static_cast<T*>(memory[0]));
  }
}

}  // namespace

void nncc_irregular(const Call* call, void* const* memory, int32_t task) {
  switch (call->element) {
    case Element::Int32:
      return run<int32_t>(*call, memory, task);
    case Element::Int64:
      return run<int64_t>(*call, memory, task);
    case Element::Float32:
      return run<float>(*call, memory, task);
    case Element::Float64:
      return run<double>(*call, memory, task);
  }
}

}  // namespace nncc::irregular
