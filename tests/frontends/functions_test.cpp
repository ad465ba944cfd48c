// Every function of floats, primitive or composed, over its whole domain: in the evaluator and on
// every machine, against the C library's long double.

#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "compiler/ir/graph_evaluator.h"
#include "frontends/compose/activations.h"
#include "frontends/compose/math.h"
#include "tests/common/machines.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

using enum ScalarOp;
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

struct Function {
  const char* name;
  std::function<Value(Builder&, Value, Value)> build;
  std::function<Real(Real, Real)> exact;
  /// The bound on the relative error, in units of the type's epsilon.
  double epsilons;
  /// How many times the function magnifies a rounding of its argument, where that is allowed for.
  Real (*condition)(Real) = nullptr;
  /// The bound on the absolute error, in steps between denormals.
  double steps = 2;
  bool is_binary = false;
};

Function unary(const char* name, Value (*build)(Builder&, Value), Real (*exact)(Real),
               double epsilons, Real (*condition)(Real) = nullptr, double steps = 2) {
  return {name,
          [=](Builder& builder, Value x, Value) { return build(builder, x); },
          [=](Real x, Real) { return exact(x); },
          epsilons,
          condition,
          steps};
}

Function binary(const char* name, Value (*build)(Builder&, Value, Value), Real (*exact)(Real, Real),
                double epsilons) {
  return {name, build, exact, epsilons, nullptr, epsilons == 0 ? 0.0 : 2.0, true};
}

template <ScalarOp kOp>
Value primitive(Builder& builder, Value x) {
  return builder.apply(kOp, {x});
}

template <auto kCompose, auto kParameter>
Value with(Builder& builder, Value x) {
  return kCompose(builder, x, kParameter);
}

Value power(Builder& builder, Value x, Value y) { return builder.apply(Power, {x, y}); }

Value exp_of_negative(Builder& builder, Value x) {
  return builder.apply(ExpOfNegative, {builder.apply(Min, x, 0)});
}

Real sigmoid(Real x) { return 1 / (1 + expl(-x)); }
Real softplus(Real x) { return x > 0 ? x + log1pl(expl(-x)) : log1pl(expl(x)); }
Real gelu(Real x) { return x * (erfcl(-x / std::numbers::sqrt2_v<Real>) / 2); }
Real gelu_argument(Real x) {
  return sqrtl(8 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x);
}
Real hard_swish(Real x) { return x * std::clamp<Real>((x + 3) / 6, 0, 1); }

Real floor_remainder(Real x, Real y) {
  const Real rest = fmodl(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/// Where x multiplies a denormal factor, it multiplies its error too.
constexpr double kStepsOfProduct = 800;

std::vector<Function> functions() {
  return {
      unary(
          "negate", primitive<Negate>, [](Real x) { return -x; }, 0, nullptr, 0),
      unary("abs", primitive<Abs>, fabsl, 0, nullptr, 0),
      unary("floor", primitive<Floor>, floorl, 0),
      unary("ceil", primitive<Ceil>, ceill, 0),
      unary("round", primitive<Round>, rintl, 0),
      unary(
          "sign", compose::sign, [](Real x) { return fabsl(x) > 0 ? copysignl(1, x) : x; }, 0),
      unary(
          "reciprocal", compose::reciprocal, [](Real x) { return 1 / x; }, 0.501),
      unary("sqrt", primitive<Sqrt>, sqrtl, 0.501),
      unary(
          "rsqrt", compose::reciprocal_sqrt, [](Real x) { return 1 / sqrtl(x); }, 1),
      unary("exp", primitive<Exp>, expl, 1.5),
      unary(
          "exp_of_negative", exp_of_negative, [](Real x) { return expl(x > 0 ? 0 : x); }, 1.5),
      unary("expm1", primitive<Expm1>, expm1l, 3),
      unary("log", primitive<Log>, logl, 3),
      unary("log1p", compose::log1p, log1pl, 4),
      unary("sin", primitive<Sin>, sinl, 3),
      unary("cos", primitive<Cos>, cosl, 3),
      unary("tan", compose::tan, tanl, 4),
      unary("asin", compose::asin, asinl, 4),
      unary("acos", compose::acos, acosl, 4),
      unary("atan", compose::atan, atanl, 4),
      unary("sinh", compose::sinh, sinhl, 5),
      unary("cosh", compose::cosh, coshl, 4),
      unary("tanh", primitive<Tanh>, tanhl, 3),
      unary("asinh", compose::asinh, asinhl, 4),
      unary("acosh", compose::acosh, acoshl, 4),
      unary("atanh", compose::atanh, atanhl, 4),
      unary("erf", primitive<Erf>, erfl, 3),
      unary("erfc", primitive<Erfc>, erfcl, 4),
      unary("sigmoid", primitive<Sigmoid>, sigmoid, 3),
      unary("softplus", primitive<Softplus>, softplus, 3),
      unary(
          "softsign", compose::softsign, [](Real x) { return x / (1 + fabsl(x)); }, 1),
      unary(
          "elu", with<compose::elu, 2>, [](Real x) { return x < 0 ? 2 * expm1l(x) : x; }, 3),
      unary(
          "celu", with<compose::celu, 3>, [](Real x) { return x < 0 ? 3 * expm1l(x / 3) : x; }, 4,
          nullptr, 4),
      unary(
          "swish", with<compose::swish, 1>, [](Real x) { return x * sigmoid(x); }, 3, nullptr,
          kStepsOfProduct),
      unary(
          "mish", compose::mish, [](Real x) { return x * tanhl(softplus(x)); }, 5, nullptr,
          2 * kStepsOfProduct),
      unary(
          "gelu", with<compose::gelu, false>, gelu, 4, [](Real x) { return x < 0 ? x * x : 0; },
          kStepsOfProduct),
      unary(
          "gelu_by_tanh", with<compose::gelu, true>,
          [](Real x) { return x * sigmoid(gelu_argument(x)); }, 3,
          [](Real x) { return x < 0 ? -gelu_argument(x) : 0; }, kStepsOfProduct),
      unary("hard_swish", compose::hard_swish, hard_swish, 2,
            [](Real x) { return x > -3 ? 1 / (x + 3) : 0; }),
      binary("pow", power, powl, 1),
      binary("atan2", compose::atan2, atan2l, 4),
      binary("fmod", compose::truncated_remainder, fmodl, 0),
      binary("floor_mod", compose::floor_remainder, floor_remainder, 0.501),
  };
}

/// A row is whole vectors and one more element, on every machine.
constexpr int64_t kRow = 17;

template <typename T>
std::vector<double> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<double> values = {NAN};
  for (const double magnitude : std::initializer_list<double>{0,
                                                              Limits::denorm_min(),
                                                              Limits::min() / 3,
                                                              Limits::min(),
                                                              1e-20,
                                                              0.1,
                                                              0.5,
                                                              1 - Limits::epsilon() / 2,
                                                              1,
                                                              1 + Limits::epsilon(),
                                                              1.5,
                                                              2,
                                                              2.5,
                                                              3,
                                                              4,
                                                              10,
                                                              22,
                                                              1 / Limits::epsilon() + 1,
                                                              1e18,
                                                              1e22,
                                                              Limits::max(),
                                                              Limits::infinity()}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return values;
}

/// Both operands. A function of one takes the first.
template <typename T>
std::vector<Tensor> arguments(DType dtype) {
  using Limits = std::numeric_limits<T>;
  std::vector<double> x;
  std::vector<double> y;
  const auto add = [&](double first, double second) {
    x.push_back(first);
    y.push_back(second);
  };
  // All pairs, both in a vector and as the last of a row.
  for (const double first : special_values<T>()) {
    for (const double second : special_values<T>()) {
      for (int i = 0; i < kRow; ++i) add(first, second);
    }
  }
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same at every run.
  const auto within = [&](double bound) {
    return std::uniform_real_distribution(-bound, bound)(random);
  };
  const double largest_log = std::log(static_cast<double>(Limits::max()));
  for (int exponent = Limits::min_exponent - Limits::digits; exponent <= Limits::max_exponent;
       ++exponent) {
    for (int i = 0; i < 8192 / Limits::max_exponent; ++i)
      add(std::ldexp(within(1), exponent), i % 2 == 0 ? within(1) : std::exp(within(largest_log)));
  }
  for (int i = 1; i <= 2000; ++i) {
    for (const double bound : {1.0, 5.0, 40.0, 1.2 * largest_log}) add(within(bound), within(20));
    // Beside 1, with powers up to the largest, and beside the zeros of sine and cosine.
    const double gap = std::ldexp(within(1), -i % Limits::digits);
    add(std::copysign(1 + gap, within(1)), std::round(within(largest_log) / gap));
    add(std::ldexp(i, i % 24) * std::numbers::pi / 2, std::round(within(9)));
  }
  // The float32 and the float64 that are nearest to a multiple of pi / 2.
  add(std::ldexp(16367173, 72), 1);
  add(std::ldexp(6381956970095103, 797), 1);
  while (x.size() % kRow != 0) add(0, 0);
  // With a gap after each row, so that the rows stay apart.
  const auto with_gaps = [&](const std::vector<double>& values) {
    std::vector<double> spaced;
    for (size_t i = 0; i < values.size(); ++i)
      spaced.insert(spaced.end(), i % kRow == kRow - 1 ? 2 : 1, values[i]);
    return Tensor::of_reals(dtype, {std::ssize(values) / kRow, kRow + 1}, spaced);
  };
  return {with_gaps(x), with_gaps(y)};
}

template <typename T>
bool is_right(const Function& function, Real x, Real y, Real got, Real step) {
  using Limits = std::numeric_limits<T>;
  const Real exact = function.exact(x, y);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got);
  if (exact == 0 && got == 0 && x == 0) return std::signbit(got) == std::signbit(exact);
  if (got == static_cast<T>(exact)) return true;
  if (std::isinf(exact)) return false;
  const Real share = function.epsilons * Limits::epsilon() *
                     (1 + (function.condition != nullptr ? function.condition(x) : 0));
  if (std::isinf(got)) return got == static_cast<T>(exact * (1 + share));
  return fabsl(got - exact) <= share * fabsl(exact) + function.steps * step;
}

using Runner = std::function<std::vector<Tensor>(const Graph&, std::span<const Tensor>)>;

/// `step` is the least positive number that the arithmetic has.
template <typename T>
void check_all(DType dtype, const Runner& run, Real step = std::numeric_limits<T>::denorm_min()) {
  const std::vector<Tensor> inputs = arguments<T>(dtype);
  Builder builder;
  Values operands;
  for (const Tensor& input : inputs) {
    operands.push_back(
        builder.slice(builder.input(std::to_string(operands.size()), input.type()), 1, 0, kRow));
  }
  const std::vector<Function> all = functions();
  for (const Function& function : all)
    builder.output(function.name, function.build(builder, operands[0], operands[1]));
  const std::vector<Tensor> outputs = run(std::move(builder).finish(), inputs);
  const std::span<const T> x = inputs[0].elements<T>();
  const std::span<const T> y = inputs[1].elements<T>();
  for (size_t f = 0; f < all.size(); ++f) {
    const std::span<const T> got = outputs[f].elements<T>();
    int failures = 0;
    for (size_t i = 0; i < got.size() && failures < 3; ++i) {
      const size_t at = i + i / kRow;
      if (is_right<T>(all[f], x[at], y[at], got[i], step)) continue;
      ++failures;
      ADD_FAILURE() << fmt::format("{}({}{}) is {}, not {}", all[f].name, x[at],
                                   all[f].is_binary ? fmt::format(", {}", y[at]) : "", got[i],
                                   all[f].exact(x[at], y[at]));
    }
  }
}

TEST(Functions, FoldedOnesAreRightEverywhere) {
  const Runner evaluator = [](const Graph& graph, std::span<const Tensor> inputs) {
    return evaluate_outputs(graph, inputs);
  };
  check_all<float>(DType::Float32, evaluator);
  check_all<double>(DType::Float64, evaluator);
}

class CompiledFunctions : public ::testing::TestWithParam<Machine> {
 protected:
  static std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs) {
    return run_compiled(graph, inputs, GetParam());
  }
};

TEST_P(CompiledFunctions, AreRightInFloat32) {
  using Limits = std::numeric_limits<float>;
  // Armv7 leaves its vectors, which flush, only where a denormal makes more than a tiny difference.
  const bool flushes = GetParam().target.architecture == Architecture::Armv7;
  check_all<float>(DType::Float32, run, flushes ? Limits::min() : Limits::denorm_min());
}

TEST_P(CompiledFunctions, AreRightInFloat64) { check_all<double>(DType::Float64, run); }

INSTANTIATE_TEST_SUITE_P(, CompiledFunctions, ::testing::ValuesIn(machines()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace nncc::testing
