#include "compiler/ir/graph_evaluator.h"
#include "compiler/ir/text.h"
#include "tests/common/machines.h"
#include "tests/common/random_graphs.h"

namespace nncc::testing {
namespace {

class WholeGraphs : public ::testing::TestWithParam<Machine> {};

TEST_P(WholeGraphs, MatchTheEvaluator) {
  skip_unless_it_runs(GetParam());
  Random random;
  for (int64_t round = 0; round < rounds(15) && !HasFailure(); ++round) {
    const Graph graph = random_graph(random);
    SCOPED_TRACE(to_text(graph, 8));
    const std::vector<Tensor> inputs = {random.tensor(graph.inputs()[0].type.sizes())};
    const std::vector<Tensor> expected = evaluate_outputs(graph, inputs);
    std::vector<Tensor> got;
    ASSERT_NO_THROW(got = run_compiled(graph, inputs, GetParam()));
    for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(is_close(got[i], expected[i], 1e-4));
  }
}

INSTANTIATE_TEST_SUITE_P(, WholeGraphs, ::testing::ValuesIn(machines()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace nncc::testing
