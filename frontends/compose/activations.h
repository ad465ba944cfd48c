#pragma once

#include "compiler/ir/builder.h"

/// Operators that several frontends have, composed from the core ones.
namespace nncc::compose {

constexpr double kSeluAlpha = 1.67326319217681884765625;
constexpr double kSeluScale = 1.05070102214813232421875;

Value clip(Builder& builder, Value x, double lowest, double highest);
/// `slope * x` where x is negative.
Value leaky_relu(Builder& builder, Value x, Value slope);
Value hard_sigmoid(Builder& builder, Value x, double slope, double offset);
Value hard_swish(Builder& builder, Value x);
/// x * sigmoid(alpha * x).
Value swish(Builder& builder, Value x, double alpha);
Value softsign(Builder& builder, Value x);
Value elu(Builder& builder, Value x, double alpha);
Value celu(Builder& builder, Value x, double alpha);
Value mish(Builder& builder, Value x);
Value gelu(Builder& builder, Value x, bool by_tanh);

}  // namespace nncc::compose
