#pragma once

#include <span>

#include "devices/connection.h"
#include "devices/link.h"
#include "devices/model_runner.h"

namespace nncc {

/// One process on a device that holds several builds of one program. They share their tensors,
/// workspace and threads, and whatever code and weights they have in common, so they differ in
/// nothing but their schedules. They all repeat the kernel calls of one run, at its sizes. Times
/// are in seconds.
class TrialRunner {
  class Memory;
  using SharedMemory = std::shared_ptr<const Memory>;

 public:
  /// A build on the device. It must not outlive the runner.
  struct Lineup {
    ScheduledProgram scheduled;
    int64_t calls_address = 0;
    /// The first call for each entry of the trace, and then the number of calls.
    Ints first_calls;
    std::vector<SharedMemory> memory;
  };

  TrialRunner(std::unique_ptr<Connection> connection, const Program& program,
              std::span<const Tensor> inputs, std::vector<KernelCall> trace, int64_t threads);

  /// `code` is by routine.
  Lineup load(ScheduledProgram scheduled, std::span<const RoutineCode> code);

  /// From now on, a pass over the model that takes longer is a RunnerFailure.
  void set_time_limit(double seconds) { time_limit_ = seconds; }

  /// Runs a lineup on spoiled memory, and returns the first result of each of `routines`. It is
  /// empty for one that is never called.
  std::vector<Tensor> results_of(const Lineup& lineup, const Ints& routines);

  /// Runs the lineups one after another. By lineup and then by kernel.
  std::vector<std::vector<double>> time(std::span<const Lineup* const> lineups, bool warms_up);

  double measure_pace() { return connection_->measure_pace(); }

 private:
  enum class Use : uint8_t { Data, Workspace, Constants, Code };

  SharedMemory allocate(int64_t bytes, Use use);
  void fill(const Memory& memory, std::string_view bytes, Use use);
  SharedMemory upload(std::string_view bytes, Use use);
  SharedMemory weights_of(const WeightBlock& block);
  SharedMemory image_of(const RoutineCode& code);
  void make_room_for(const ScheduledProgram& scheduled);
  void write_states(const ScheduledProgram& scheduled);
  std::vector<double> execute(const std::vector<runner::Pass>& passes);

  std::unique_ptr<Connection> connection_;
  std::vector<Tensor> inputs_;
  std::vector<KernelCall> trace_;
  int64_t threads_;
  double time_limit_ = 0;
  std::vector<SharedMemory> ports_;
  SharedMemory bases_;
  SharedMemory row_padding_;
  /// Where kernels report overflows, which nothing reads.
  SharedMemory overflow_;
  SharedMemory workspace_;
  int64_t arena_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
  /// What lineups hold on the device: weights by their buffer and packing, and code by its digest.
  std::map<std::pair<int64_t, std::optional<Packing>>, std::weak_ptr<const Memory>> weights_;
  std::map<std::string, std::weak_ptr<const Memory>> images_;
};

}  // namespace nncc
