// The evaluator shares the irregular operators' code, so they are checked against other algorithms.

#include <algorithm>
#include <cmath>

#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "tests/common/machines.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

constexpr DType kTypes[] = {DType::Int32, DType::Int64, DType::Float32, DType::Float64};

/// Few distinct values, so that there are ties.
Tensor small_numbers(DType dtype, const Ints& sizes) {
  std::vector<double> values;
  for (int64_t i = 0; i < product(sizes); ++i)
    values.push_back(is_float(dtype) && i % 29 == 5 ? NAN : static_cast<double>(i * i % 13 - 6));
  return Tensor::of_reals(dtype, sizes, values);
}

class Irregular : public ::testing::TestWithParam<Machine> {};

TEST_P(Irregular, TopKIsAStableSort) {
  constexpr int64_t kRows = 9;
  constexpr int64_t kColumns = 67;
  const Ints counts = {1, 2, kColumns - 1, kColumns};
  for (const DType dtype : kTypes) {
    // Transposed, so that the kernel needs a dense copy.
    const Tensor keys = small_numbers(dtype, {kColumns, kRows});
    Builder builder;
    const Value x = builder.transpose(builder.input("x", keys.type()), {1, 0});
    Values parts;
    for (const int64_t count : counts) parts.push_back(builder.add(op::TopK{count}, {x}));
    builder.output("y", builder.concat(parts, 1));

    Ints expected;
    const std::vector<double> values = keys.reals();
    for (int64_t row = 0; row < kRows; ++row) {
      Ints order = iota(0, kColumns);
      std::ranges::stable_sort(order, std::greater(), [&](int64_t column) {
        const double key = values[column * kRows + row];
        return std::isnan(key) ? INFINITY : key;
      });
      for (const int64_t count : counts)
        expected.insert(expected.end(), order.begin(), order.begin() + count);
    }
    const Graph graph = std::move(builder).finish();
    EXPECT_EQ(run_compiled(graph, {&keys, 1}, GetParam())[0].integers(), expected);
    EXPECT_EQ(evaluate_outputs(graph, {&keys, 1})[0].integers(), expected);
  }
}

TEST_P(Irregular, ScatterAppliesUpdatesInOrderAndSkipsMissingRows) {
  using irregular::Update;
  constexpr std::pair<Update, ScalarOp> kUpdates[] = {{Update::Add, ScalarOp::Add},
                                                      {Update::Multiply, ScalarOp::Multiply},
                                                      {Update::Min, ScalarOp::Min},
                                                      {Update::Max, ScalarOp::Max},
                                                      {Update::Replace, ScalarOp::Select}};
  const Ints rows = {2, -1, 0, 2, 3};
  for (const DType dtype : kTypes) {
    const std::vector<Tensor> inputs = {small_numbers(dtype, {3, 19}),
                                        Tensor::of_integers(DType::Int32, {5}, rows),
                                        small_numbers(dtype, {5, 19})};
    Builder builder;
    Values given;
    for (const Tensor& input : inputs)
      given.push_back(builder.input(std::to_string(given.size()), input.type()));
    for (const auto& [update, op] : kUpdates) {
      Values expected;
      for (int64_t row = 0; row < 3; ++row) {
        Value& value = expected.emplace_back(builder.slice(given[0], 0, row, 1));
        for (int64_t i = 0; i < std::ssize(rows); ++i) {
          if (rows[i] != row) continue;
          const Value next = builder.slice(given[2], 0, i, 1);
          value = update == Update::Replace ? next : builder.apply(op, {value, next});
        }
      }
      builder.output(fmt::format("got {}", name_of(op)), builder.add(op::Scatter{update}, given));
      builder.output(fmt::format("expected {}", name_of(op)), builder.concat(expected, 0));
    }
    const std::vector<Tensor> got = run_compiled(std::move(builder).finish(), inputs, GetParam());
    for (size_t i = 0; i < got.size(); i += 2) EXPECT_TRUE(is_close(got[i], got[i + 1], 0)) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(, Irregular, ::testing::ValuesIn(machines()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace nncc::testing
