#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "compiler/ir/text.h"
#include "compiler/te/evaluator.h"
#include "tests/common/random_layers.h"

namespace nncc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string built(std::string_view text) { return to_text(parse_graph(text)); }

TEST(Builder, FoldsConstantsAndDropsDeadAndDuplicateNodes) {
  EXPECT_EQ(built(R"(
      %x = input name="x" type=float32[2]
      %a = constant value=float32[2]{1, 2}
      %b = add %a, %a
      %dead = exp %x
      %p = multiply %x, %b from "p"
      %q = multiply %x, %b from "q"
      %y = add %p, %q
      output "y" %y)"),
            R"(nncc-graph
%0 = input name="x" type=float32[2]
%1 = constant value=float32[2]{2, 4}
%2 = multiply %0, %1 : float32[2] from "p", "q"
%3 = add %2, %2 : float32[2]
output "y" %3
)");
}

TEST(Builder, DropsOperatorsThatChangeNothing) {
  EXPECT_EQ(built(R"(
      %x = input name="x" type=float32[2, 3]
      %none = input name="none" type=float32[0, 3]
      %t = transpose %x order=[1, 0]
      %u = transpose %t order=[1, 0]
      %r = reshape %u shape=[6]
      %s = reshape %r shape=[2, 3]
      %c = cast %s to=float32
      %y = concat %none, %c axis=0
      output "y" %y)"),
            R"(nncc-graph
%0 = input name="x" type=float32[2, 3]
%1 = input name="none" type=float32[0, 3]
output "y" %0
)");
}

TEST(Builder, InfersSizesThatAreChosenAtRunTime) {
  const Graph graph = parse_graph(R"(
      %x = input name="x" type=float32[n<1..8>, w<16..64>, 3]
      %y = pool %x kind=max kernel=[3] strides=[2] dilations=[1] pads_before=[1] pads_after=[1] overhang=[0]
      output "y" %y)");
  const Shape shape = graph[graph.outputs[0].value].type.shape;
  EXPECT_EQ(shape[0], Dim::named("n", 1, 8));
  EXPECT_EQ(shape[1].evaluate({{"w", 33}}), 17);
  EXPECT_EQ(built(to_text(graph)), to_text(graph));
}

TEST(Builder, ChecksIndicesNowOrAtRunTime) {
  Builder builder;
  const Value data = builder.constant(Tensor::list({10, 20, 30}));
  EXPECT_THAT([&] { builder.gather(data, builder.constant(Tensor::list({3})), 0); },
              refuses_with("out of range"));
  builder.output("y", builder.gather(data, builder.input("i", {DType::Int64, {2}}), 0));
  const Graph graph = std::move(builder).finish();
  const auto gather = [&](const Ints& indices) {
    return evaluate_outputs(graph, {{Tensor::list(indices)}})[0].integers();
  };
  EXPECT_THAT(gather({-1, -3}), ElementsAre(30, 10));
  EXPECT_THAT([&] { gather({0, -4}); }, refuses_with("out of range"));
}

TEST(Evaluator, MatchesPlainLoops) {
  Random random;
  for (const LayerKind& kind : layer_kinds()) {
    for (int64_t round = 0; round < rounds(20); ++round) {
      const Layer layer = kind.make(random);
      ASSERT_TRUE(is_close(evaluate_outputs(layer.graph, layer.inputs)[0], layer.expected, 2e-6))
          << to_text(layer.graph, 0);
    }
  }
}

TEST(TextForm, ParsesBackToTheSameGraph) {
  Random random;
  for (const LayerKind& kind : layer_kinds()) {
    const Layer layer = kind.make(random);
    const Graph parsed = parse_graph(to_text(layer.graph));
    EXPECT_EQ(to_text(parsed), to_text(layer.graph));
    EXPECT_TRUE(is_close(evaluate_outputs(parsed, layer.inputs)[0],
                         evaluate_outputs(layer.graph, layer.inputs)[0], 0));
  }
}

TEST(TextForm, KeepsAnyNameAndAnyFloat) {
  const std::string text = R"(nncc-graph
%0 = constant value=float32[4]{nan, -inf, -0, 1e-45}
output "a\22\5c\0a\ff" %0
)";
  EXPECT_EQ(built(text), text);
  EXPECT_EQ(parse_graph(text).outputs[0].name, "a\"\\\n\xff");
}

TEST(TextForm, NamesTheLineOfAMistake) {
  const auto parsing = [](const std::string& line) {
    return [line] { parse_graph("%x = input name=\"x\" type=float32[2]\n" + line); };
  };
  EXPECT_THAT(parsing("%y = frob %x"), refuses_with("line 2: there is no operator 'frob'"));
  EXPECT_THAT(parsing("%y = exp %z"), refuses_with("%z is not defined"));
  EXPECT_THAT(parsing("%y = exp %x : float32[3]"), refuses_with("the type is float32[2]"));
  EXPECT_THAT(parsing("%y = softmax %x axis=1"), refuses_with("out of range"));
  EXPECT_THAT(parsing("%y = softmax %x size=1"), refuses_with("no attribute 'size'"));
  EXPECT_THAT(parsing("%y = add %x"), refuses_with("takes 2 operands"));
  EXPECT_THAT(parsing("output \"y %x"), refuses_with("expected '\"'"));
}

TEST(Verifier, NamesTheNodeThatIsWrong) {
  const Graph good =
      parse_graph("%x = input name=\"x\" type=float32[2]\n%y = exp %x\noutput \"y\" %y");
  EXPECT_NO_THROW(verify(good));
  Graph wrong_type = good;
  wrong_type.nodes[1].type.shape = {3};
  EXPECT_THAT([&] { verify(wrong_type); }, ThrowsMessage<InternalError>(HasSubstr("%1 (exp)")));
  Graph cyclic = good;
  cyclic.nodes[1].inputs = {{1}};
  EXPECT_THAT([&] { verify(cyclic); }, ThrowsMessage<InternalError>(HasSubstr("not defined yet")));
}

}  // namespace
}  // namespace nncc::testing
