#include <ranges>

#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "compiler/program/arena.h"
#include "driver/data/numpy.h"
#include "frontends/model.h"
#include "tests/fuzz/fuzz.h"
#include "tuner/history.h"
#include "tuner/log_file.h"

namespace nncc::fuzz {
namespace {

/// Between them they have every template.
const std::vector<CpuModel>& cpus() {
  static const std::vector<CpuModel> all = {
      {.features = {"x86_64", "sse4.1", "fma"}},
      {.features = {"x86_64", "fma", "avx512vnni", "amx-int8"},
       .vector_bytes = 64,
       .registers = 32},
      {.features = {"aarch64", "dotprod", "i8mm"}, .vector_bytes = 16, .registers = 32}};
  return all;
}

/// The flags that a user would add: a range for a named size, and a number for any other.
ImportOptions options_for(const ModelSummary& summary) {
  ImportOptions options;
  for (const DeclaredTensor& input : summary.inputs) {
    std::vector<SizeRange> sizes;
    for (const DeclaredSize& size : input.shape.value_or(std::vector<DeclaredSize>(4))) {
      if (size.value && !size.value->is_constant()) return {};
      sizes.push_back(size.value ? SizeRange{size.value->value()}
                                 : SizeRange{size.name.empty() ? 8 : 2, 8});
    }
    options.shapes[input.name] = sizes;
  }
  return options;
}

/// As a user would, it follows the hint to bound a loop or a size.
Graph import_with_limits(const Path& path, ImportOptions options) {
  for (int attempt = 0;; ++attempt) {
    try {
      return import_model(path, options);
    } catch (const UserError& error) {
      constexpr std::string_view kFlag = "--limit ";
      const std::string& hint = error.hint();
      const size_t start = hint.find(kFlag);
      if (start == std::string::npos || attempt == 2) throw;
      const std::string rest = hint.substr(start + kFlag.size());
      options.limits[rest.substr(0, rest.find("=N"))] = {0, 8};
    }
  }
}

std::vector<Workload> sample_workloads() {
  const Graph graph = parse_graph(R"(nncc-graph
    %x = input name="x" type=float32[1, 13, 13, 16]
    %q = input name="q" type=uint8[1, 13, 13, 16]
    %m = input name="m" type=float32[n<1..9>, 33]
    %one = constant value=float32[1, 1, 1, 1]{1}
    %w = broadcast %one shape=[3, 3, 16, 24]
    %each = broadcast %one shape=[3, 3, 1, 16]
    %few = broadcast %one shape=[3, 3, 16, 2]
    %bytes = cast %w to=int8
    %zero = constant value=uint8[]{0}
    %a = conv %x, %w strides=[1, 1] dilations=[1, 1] pads_before=[1, 1] pads_after=[1, 1]
    %b = conv %x, %each strides=[2, 2] dilations=[1, 1] pads_before=[1, 1] pads_after=[1, 1] groups=16
    %c = conv %x, %few strides=[1, 1] dilations=[1, 1] pads_before=[0, 0] pads_after=[0, 0]
    %d = conv %q, %bytes, %zero strides=[1, 1] dilations=[1, 1] pads_before=[1, 1] pads_after=[1, 1]
    %e = pool %x kernel=[2, 2] strides=[2, 2] dilations=[1, 1] pads_before=[0, 0] pads_after=[0, 0] overhang=[0, 0]
    %t = transpose %m order=[1, 0]
    %scores = matmul %m, %t
    %shares = softmax %scores axis=1
    %f = matmul %shares, %m
    %g = matmul %t, %m
    %h = exp %x
    output "a" %a
    output "b" %b
    output "c" %c
    output "d" %d
    output "e" %e
    output "f" %f
    output "g" %g
    output "h" %h)");
  std::vector<Workload> workloads;
  for (const Kernel& kernel : make_program(graph).kernels) workloads.push_back(kernel.workload);
  return workloads;
}

}  // namespace

void read_model(const Path& path) {
  const ImportOptions options = options_for(summarize_model(path));
  const Program program = make_program(optimize(import_with_limits(path, options)));
  const CpuModel& cpu = cpus()[size_of_file(path) % cpus().size()];
  // Planning takes a millisecond for each.
  constexpr size_t kMostPlans = 8;
  for (const Kernel& kernel :
       program.kernels | std::views::reverse | std::views::take(kMostPlans)) {
    ensure(!summarize(kernel.workload).empty(), "a kernel has no summary");
    default_plan(kernel.workload, cpu);
  }
  plan_arena(program, std::vector<KernelMemory>(program.kernels.size(), {.writes_once = true}));
}

void read_data(const Path& path) {
  for (const auto& [name, tensor] : read_arrays(path)) {
    const Tensor again = decode_npy(encode_npy(tensor));
    ensure(again.type() == tensor.type() && again.bytes() == tensor.bytes(),
           "an array does not survive being saved");
  }
}

void read_tuning_log(const Path& path) {
  static const std::vector<Workload> workloads = sample_workloads();
  // No mutation would hit on the key of a workload, so each record is taken for that of one.
  const size_t choice = size_of_file(path);
  const Workload& workload = workloads[choice % workloads.size()];
  const CpuModel& cpu = cpus()[choice / workloads.size() % cpus().size()];
  History history = History::read({&path, 1});
  read_log(path, [&](std::string_view, const Record* read) {
    if (read == nullptr) return;
    Record record = *read;
    ensure(std::holds_alternative<Record>(parse_record(to_json_line(record))),
           "a record does not survive being written");
    record.workload = WorkloadKey::of(workload);
    history.add(record);
    replay(record.schedule, workload, cpu);
  });
  for (const auto& [setting, standings] : history.settings())
    select_plan(history, setting, workload, cpu);
}

}  // namespace nncc::fuzz
