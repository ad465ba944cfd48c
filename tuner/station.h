#pragma once

#include "devices/device.h"
#include "devices/throttling.h"
#include "devices/trial_runner.h"
#include "tuner/judge.h"

namespace nncc {

/// A trial with its machine code.
struct Entrant : Trial {
  RoutineCode code;
};

/// What all stations of a contest work from.
struct Course {
  ScheduledProgram untuned;
  /// By routine.
  std::vector<Entrant> defaults;
  std::vector<Tensor> inputs;
  int64_t threads = 1;
  Path runner_program;
  /// What the untuned model does with the inputs.
  std::vector<KernelCall> trace;
};

/// One device's part in a contest. Entrants are checked and timed inside the whole model, where
/// their weights are as cold and their neighbours as they will be in use. One run of the model
/// tries an entrant for many routines at once.
class Station {
 public:
  Station(const Course& course, std::shared_ptr<Device> device)
      : course_(course), device_(std::move(device)) {}

  std::string name() const { return device_->name(); }
  /// As the log names it.
  std::string description() const { return name() + ' ' + device_->facts().cpu; }

  /// Starts the runner, unless it is running. This forks, so only one thread may be running. All
  /// else may be called on any thread, and needs the runner.
  void start();
  /// Of the untuned model.
  double run_seconds() const { return run_seconds_; }
  double hertz() const { return throttle_.hertz(); }

  /// A RunnerFailure leaves the runner stopped, and does not tell which entrant is to blame.
  std::vector<Verdict> judge(std::span<const Entrant> holders, std::span<const Entrant> entrants,
                             double seconds);
  /// For each routine, the untuned model as the holder against the one with `entrants`.
  std::vector<Timing> race_untuned(std::span<const Entrant> entrants, double seconds);

 private:
  using Lineup = TrialRunner::Lineup;

  Lineup load(std::span<const Entrant> by_routine);
  /// Loads `holders` with `entrants` in their places. An entrant with a wrong result gets its
  /// verdict and leaves the list.
  Lineup load_checked(std::span<const Entrant> holders, std::span<const Entrant> all,
                      Ints& entrants, std::vector<Verdict>& verdicts);
  /// By challenger and then by routine. The first lineup is the holder.
  std::vector<std::vector<Timing>> race(std::span<const Lineup> lineups, double seconds);
  std::vector<std::vector<Timing>> race_while_cool(std::span<const Lineup> lineups, double seconds);
  void stop();

  const Course& course_;
  std::shared_ptr<Device> device_;
  std::unique_ptr<TrialRunner> runner_;
  /// These keep their weights on the device, for whatever is raced next.
  std::optional<Lineup> untuned_;
  std::vector<Lineup> last_raced_;
  /// By routine, the untuned result of its first call.
  std::vector<Tensor> expected_;
  double run_seconds_ = 0;
  ThrottleWatch throttle_;
  bool has_warned_of_throttling_ = false;
};

}  // namespace nncc
