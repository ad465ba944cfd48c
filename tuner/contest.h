#pragma once

#include <list>

#include "codegen/kernels/compile.h"
#include "tuner/station.h"

namespace nncc {

/// The judge that measures. It compiles a round's trials, and then its devices share them. A device
/// that is lost costs a warning while there is another, and is a UserError otherwise.
class Contest : public Judge {
 public:
  /// `untuned` is built and run at once: its results are what all other plans must give.
  Contest(ScheduledProgram untuned, std::vector<Tensor> inputs, int64_t threads,
          std::span<const std::shared_ptr<Device>> devices, CompileOptions compile);

  const ScheduledProgram& untuned() const override { return course_.untuned; }
  std::vector<Verdict> time_untuned() override;
  Capacity capacity() const override;
  double hertz() const override { return stations_.front().hertz(); }
  Verdicts compare(std::span<const Plan> holders, std::span<const Trial> trials,
                   double seconds) override;
  std::vector<Timing> compare_with_untuned(std::span<const Plan> plans, double seconds) override;

 private:
  /// Throws a JobError whose job is the trial at fault.
  std::vector<Entrant> build(std::span<const Trial> trials);
  /// Those that compile, with their places among `trials`. The others get their verdicts.
  std::pair<std::vector<Entrant>, Ints> build_some(std::span<const Trial> trials,
                                                   Verdicts& verdicts);
  Verdicts share_out(std::span<const Entrant> holders, std::span<const Entrant> entrants,
                     double seconds);
  /// Runs `action` on a started station. False if its device was lost, which removes the station.
  bool with_station(Station& station, const std::function<void()>& action);

  TemporaryDirectory folder_;
  CompileOptions compile_;
  Course course_;
  std::list<Station> stations_;
  /// By routine and schedule, for the holders and the last round.
  std::map<Trial::Key, RoutineCode> code_;
  std::optional<UserError> last_loss_;
};

}  // namespace nncc
