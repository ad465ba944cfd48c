#pragma once

#include <stdint.h>

/// What nncc and its runner say to each other over the runner's standard input and output.
/// All numbers are little-endian int64.
namespace nncc::runner {

enum class Command : uint8_t {
  Open,   ///< (threads, Guards). Answers a status, then the number of threads.
  Write,  ///< (base, offset, length), then the bytes.
  Read,   ///< (base, offset, length). Answers the bytes.
  Run,    ///< Answers a status.
  Step,   ///< (first call, end call). Answers the nanoseconds of each.
  Time,   ///< (runs). Answers the nanoseconds of each.
};

/// A status is its number, the length of its message, and the message.
struct Request {
  int64_t command = 0;
  int64_t arguments[3] = {};
};

/// With guards, each tensor and the workspace touch an inaccessible page at one end, and start
/// out full of NaNs, so that a stray access or a read of stale memory shows.
enum class Guards : uint8_t { None, Before, After };

}  // namespace nncc::runner
