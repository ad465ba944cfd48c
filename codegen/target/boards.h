#pragma once

#include <span>
#include <string_view>

#include "schedules/machine/cpu_model.h"

namespace nncc {

/// A computer that -mcpu can name. Of several kinds of cores, only its fast ones count.
struct Board {
  std::string_view name;
  std::string_view title;
  std::string_view cpu;
  int64_t cores;
  double gigahertz;
  /// The L2 that one core can count on, and the last cache, which all of them share.
  int64_t l2_kib;
  int64_t cached_kib;
  /// Rough rates of reading memory, in GB/s: for one core, and for all.
  double bandwidth;
  double total_bandwidth;

  /// Puts its own figures in the model of its CPU.
  void describe(CpuModel& model) const;
};

std::span<const Board> boards();
/// Case and punctuation do not matter, and a Pi may also be an "rpi" or a "raspberry-pi". Null if
/// there is no such board.
const Board* find_board(std::string_view name);

}  // namespace nncc
