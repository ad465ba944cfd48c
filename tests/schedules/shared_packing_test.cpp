#include "schedules/shared_packing.h"

#include "tests/support/machines.h"
#include "tests/support/random_layers.h"

namespace nncc::testing {
namespace {

class SharedPacking : public ::testing::TestWithParam<LayerKind> {};

// share_packing itself fails if the packings differ.
TEST_P(SharedPacking, GivesEveryX86CpuAPlanThatIsRight) {
  const std::vector<Machine> all = machines();
  const std::span<const Machine> x86 = std::span(all).first(3);
  std::vector<CpuModel> cpus;
  for (const Machine& machine : x86) cpus.push_back(machine.target.model);
  Random random;
  for (int64_t round = 0; round < rounds(2); ++round) {
    const Layer layer = GetParam().make(random);
    for (size_t i = 0; i < x86.size(); ++i) {
      const auto plan = [&](const Workload& workload) {
        std::vector<Plan> own;
        for (const CpuModel& cpu : cpus) own.push_back(default_plan(workload, cpu));
        return share_packing(workload, cpus, own, Goal::Speed)[i];
      };
      EXPECT_TRUE(
          is_close(run_compiled(layer.graph, layer.inputs, x86[i], plan)[0], layer.expected, 2e-4))
          << x86[i].name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, SharedPacking, ::testing::ValuesIn(layer_kinds()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace nncc::testing
