#pragma once

#include <algorithm>
#include <limits>

#include "devices/runner/protocol.h"

namespace nncc {

/// Notices that a device's clock has slowed down, from Connection::measure_pace. That works on any
/// board, also where the firmware throttles and the kernel does not know.
class ThrottleWatch {
 public:
  void note(double pace) {
    best_pace_ = std::min(best_pace_, pace);
    speed_ = best_pace_ / pace;
  }

  /// Whether the clock was clearly slower at the last pace than at the best.
  bool is_throttled() const { return speed_ < kLeastSpeed; }
  /// The last speed, as a percentage of the best.
  double percent() const { return 100 * speed_; }
  /// The clock at its best.
  double hertz() const { return runner::kPaceCycles / best_pace_; }

 private:
  /// Boost clocks wander by less.
  static constexpr double kLeastSpeed = 0.8;

  double best_pace_ = std::numeric_limits<double>::infinity();
  double speed_ = 1;
};

}  // namespace nncc
