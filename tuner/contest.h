#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "codegen/device/runner.h"
#include "codegen/kernels/compile.h"

/// Schedules are measured inside the whole model, where weights are as cold and neighbours as they
/// will be in use. One build of the model tries a candidate for many kernels at once.
namespace nncc {

/// The model built with one plan for each routine, and ready to run.
struct Contestant {
  ScheduledProgram scheduled;
  std::unique_ptr<Runner> runner;
};

/// Why a routine's plan cannot compete.
struct Fault {
  int64_t routine = 0;
  /// One of the log's statuses.
  std::string_view status;
  std::string detail;
};

/// The seconds that all kernels of a routine take in one run.
struct Timing {
  double holder = 0;
  double challenger = 0;
};

Timing total_of(std::span<const Timing> timings);

class Contest {
 public:
  /// `untuned` is built and run at once: its results are what all other plans must give.
  Contest(ScheduledProgram untuned, std::vector<Tensor> inputs, int64_t threads,
          CompileOptions compile);

  Contestant& untuned() { return *untuned_; }

  /// Builds the model with `plans`, and checks each kernel whose plan is not the untuned one.
  std::variant<std::unique_ptr<Contestant>, Fault> enter(const std::vector<Plan>& plans);

  /// Gives a contestant a new context.
  void reopen(Contestant& contestant) const;

  /// Runs the two in turns for about `seconds`. By routine; the ratio is the median of the turns'.
  static std::vector<Timing> race(Contestant& holder, Contestant& challenger, double seconds);

 private:
  void start(Contestant& contestant, std::span<const std::string> objects) const;
  std::optional<Fault> check(Contestant& contestant) const;

  std::vector<Tensor> inputs_;
  int64_t threads_;
  CompileOptions compile_;
  std::unique_ptr<Contestant> untuned_;
  /// By routine, the result of its first kernel.
  std::map<int64_t, Tensor> expected_;
  double time_limit_ = 0;
};

}  // namespace nncc
