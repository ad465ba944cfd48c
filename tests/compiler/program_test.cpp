#include "compiler/program/program.h"

#include "compiler/ir/text.h"
#include "compiler/program/arena.h"
#include "compiler/program/memory_plan.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

using ::testing::ElementsAre;

constexpr const char* kStart = R"(
    %x = input name="x" type=float32[16, 16]
    %w = input name="w" type=float32[16, 16]
    %zero = constant value=float32[1, 1]{0}
    %a = matmul %x, %w from "a"
    %b = matmul %w, %x from "b"
)";

Program program_of(const std::string& rest) {
  return make_program(parse_graph(kStart + rest + "\noutput \"y\" %y"));
}

std::vector<std::string> kernels_of(const Program& program) {
  std::vector<std::string> kernels;
  for (const Kernel& kernel : program.kernels) {
    const std::string summary = summarize(kernel.workload);
    kernels.push_back(
        fmt::format("{} {}", summary.substr(0, summary.find(' ')), fmt::join(kernel.sources, ",")));
  }
  return kernels;
}

TEST(Fusion, GivesTheResidualAndActivationToTheLaterProducer) {
  EXPECT_THAT(kernels_of(program_of(R"(
      %s = add %a, %b from "add"
      %y = max %s, %zero from "relu")")),
              ElementsAre("matmul a", "matmul b,add,relu"));
}

TEST(Fusion, TakesADiamondWhole) {
  EXPECT_THAT(kernels_of(program_of(R"(
      %s = sigmoid %a from "sigmoid"
      %y = multiply %a, %s from "gate")")),
              ElementsAre("matmul a,sigmoid,gate"));
}

TEST(Fusion, StopsAtAValueThatIsNeededElsewhere) {
  EXPECT_THAT(kernels_of(program_of(R"(
      %r = max %a, %zero from "relu"
      %y = matmul %r, %a from "c")")),
              ElementsAre("matmul a", "pointwise relu", "matmul c"));
}

TEST(Program, ProducersWriteStraightIntoAConcatAndAnOutput) {
  const Program program = program_of("%c = concat %a, %b axis=1\n%y = reshape %c shape=[512]");
  ASSERT_THAT(kernels_of(program), ElementsAre("matmul a", "matmul b"));
  const View& second = program.kernels[1].result;
  EXPECT_EQ(program.buffers[second.buffer].home, Buffer::Home::Output);
  EXPECT_EQ(second.byte_offset, 16 * 4);
  EXPECT_THAT(second.layout.strides, ElementsAre(32, 1));
}

TEST(Program, AConcatThatALaterOneRepeatsIsPartOfIt) {
  EXPECT_THAT(kernels_of(program_of(R"(
      %ab = concat %a, %b axis=1
      %c = softmax %ab axis=1 from "c"
      %y = concat %a, %b, %c axis=1)")),
              ElementsAre("matmul a", "matmul b", "softmax c"));
}

TEST(Program, CopiesOnlyWhatNoViewCanExpress) {
  EXPECT_THAT(kernels_of(program_of(R"(
      %s = slice %a starts=[2, 0] steps=[1, 1] shape=[4, 16]
      %r = reshape %s shape=[2, 32]
      %y = exp %r from "exp")")),
              ElementsAre("matmul a", "pointwise exp"));
  EXPECT_THAT(kernels_of(program_of(R"(
      %t = transpose %a order=[1, 0] from "t"
      %r = reshape %t shape=[256]
      %y = exp %r from "exp")")),
              ElementsAre("matmul a", "copy t", "pointwise exp"));
}

TEST(Workload, DoesNotDependOnNamesOrWeights) {
  const auto text_with = [](const std::string& value) {
    return to_string(program_of("%c = constant value=float32[1, 1]{" + value +
                                "}\n%y = add %a, %c from \"" + value + "\"")
                         .kernels[0]
                         .workload);
  };
  EXPECT_EQ(text_with("3"), text_with("4"));
}

TEST(View, ReshapesWhereStridesAllow) {
  const View wide{0, 0, Layout::strided(DType::Float32, {4, 6, 8}, {60, 10, 1})};
  EXPECT_EQ(wide.reshaped({2, 12, 1, 2, 4}).value_or(wide).layout.strides,
            (Shape{120, 10, 0, 4, 1}));
  EXPECT_FALSE(wide.reshaped({4, 48}));
  EXPECT_FALSE(wide.transposed({1, 0, 2}).reshaped({24, 8}));
}

TEST(Arena, OverwritesADyingOperandOnlyIfTheScheduleAllows) {
  const Program program = program_of("%s = add %a, %b\n%y = softmax %s axis=1");
  const auto bytes_with = [&](bool writes_once) {
    return plan_arena(program, std::vector(program.kernels.size(), KernelMemory{0, writes_once}))
        .bytes;
  };
  EXPECT_EQ(bytes_with(true), 1024);
  EXPECT_EQ(bytes_with(false), 2048);
}

TEST(MemoryPlan, BlocksInUseTogetherNeverOverlap) {
  Random random;
  for (int64_t round = 0; round < rounds(200); ++round) {
    std::vector<Block> blocks(random.between(0, 30));
    for (Block& block : blocks) {
      block.bytes = random.between(0, 5000);
      block.first = random.between(0, 20);
      block.last = block.first + random.between(0, 6);
    }
    const MemoryPlan plan = plan_memory(blocks);
    EXPECT_GE(plan.bytes, peak_bytes(blocks));
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % kBlockAlignment, 0);
      ASSERT_LE(plan.offsets[i] + blocks[i].bytes, plan.bytes);
      for (size_t j = 0; j < i; ++j) {
        const bool meet_in_time =
            blocks[i].first <= blocks[j].last && blocks[j].first <= blocks[i].last;
        const int64_t shared =
            std::min(plan.offsets[i] + blocks[i].bytes, plan.offsets[j] + blocks[j].bytes) -
            std::max(plan.offsets[i], plan.offsets[j]);
        ASSERT_FALSE(meet_in_time && shared > 0);
      }
    }
  }
}

TEST(MemoryPlan, AChainNeedsOnlyItsLargestPair) {
  const std::vector<Block> chain = {
      {640, 0, 1}, {1280, 1, 2}, {320, 2, 3}, {1280, 3, 4}, {64, 4, 5}};
  EXPECT_EQ(peak_bytes(chain), 1920);
  EXPECT_EQ(plan_memory(chain).bytes, 1920);
}

}  // namespace
}  // namespace nncc::testing
