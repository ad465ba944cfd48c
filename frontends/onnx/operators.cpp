#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

Ints channels_last_order(int64_t rank) {
  require(rank >= 2, "expected a batch and channels, and got rank {}", rank);
  Ints order = iota(1, rank);
  order[0] = 0;
  order.push_back(1);
  return order;
}

}  // namespace

const Operator* find_operator(std::string_view name) {
  for (const std::span<const Operator> table :
       {activation_operators(), arithmetic_operators(), constant_operators(), movement_operators(),
        normalization_operators(), reduction_operators(), resize_operators(), window_operators()}) {
    for (const Operator& candidate : table) {
      if (candidate.name == name) return &candidate;
    }
  }
  return nullptr;
}

Value to_channels_last(Builder& builder, Value x) {
  return builder.transpose(x, channels_last_order(builder.rank(x)));
}

Value to_channels_first(Builder& builder, Value x) {
  return builder.transpose(x, inverse_permutation(channels_last_order(builder.rank(x))));
}

}  // namespace nncc::onnx_import
