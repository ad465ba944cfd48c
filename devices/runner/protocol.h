#pragma once

#include <stdint.h>

/// What nncc and a runner say to each other over the runner's standard input and output.
/// All numbers are little-endian int64. A runner ends when its input does.
namespace nncc::runner {

enum class Command : uint8_t {
  // Both runners.
  Write,  ///< (base, offset, length), then the bytes.
  Read,   ///< (base, offset, length). Answers the bytes.
  Pace,   ///< Answers the nanoseconds of kPaceCycles clock cycles.

  // The model runner, which is linked with a library's objects.
  MapWeights,  ///< Makes room for a file of weights, at the base of the weights.
  Open,        ///< (threads, Guards, Sharing). Answers a status, then the number of threads.
  Place,       ///< (port, bytes), then its sizes, as many as nncc_tensor has. Answers a status.
  Run,         ///< Answers a status.
  Begin,       ///< Starts a run, for Advance. Answers a status.
  Advance,     ///< Answers the number of the call that it has made or -1, then a status.
  Time,        ///< (runs). Answers the nanoseconds of each.
  Profile,     ///< Runs once. Answers the nanoseconds of each of the program's calls.
  Tally,       ///< Answers in how many calls since Open all threads of a crew have computed.

  // The trial runner, which is sent code and weights. Its base 0 is the address 0.
  Start,    ///< (threads). Answers whether they have all started.
  Map,      ///< (length, whether to ask for huge pages). Answers the address, or 0.
  Unmap,    ///< (address, length).
  Seal,     ///< (address, length, whether it is code). Answers whether it is now read-only.
  Spoil,    ///< (address, length). Fills it with NaNs.
  Attach,   ///< (address of the table of bases, address of the scratch, bytes for each thread).
  Execute,  ///< (passes, limit in CPU seconds), then each Pass. Answers the timed calls' times.
};

/// A status is its number, the length of its message, and the message.
struct Request {
  int64_t command = 0;
  int64_t arguments[3] = {};
};

/// Consecutive entries of a table of runtime::Call.
struct Pass {
  int64_t calls = 0;
  int64_t count = 0;
  int64_t is_timed = 0;
};

/// With guards, each tensor and the workspace touch an inaccessible page at one end, and start
/// out full of NaNs, so that a stray access or a read of stale memory shows.
enum class Guards : uint8_t { None, Before, After };

/// The library's own pool starts no more threads than there are cores, and waits for none. A crew
/// has all that are asked for, and each of them gets work.
enum class Sharing : uint8_t { OwnPool, Crew };

constexpr int kPaceCycles = 320'000;

/// The signal that ends a runner at its time limit: SIGPROF.
constexpr int kTimeLimitSignal = 27;

}  // namespace nncc::runner
