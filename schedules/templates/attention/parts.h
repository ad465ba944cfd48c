#pragma once

#include <variant>

#include "compiler/program/workload.h"

/// Attention on one strip of queries and one block of keys, as a list of small workloads.
///
/// A strip keeps, for each query, its largest score so far, the sum of the powers below that, and
/// the output as if there were no more keys. Each block scales that output down by its own share of
/// the new sum, and adds its values.
namespace nncc::attention {

/// What a task has in its scratch.
enum class Kept : uint8_t {
  Scores,
  Powers,
  Weights,
  Carried,  ///< The sum of the earlier blocks, below the new largest score.
  // Of these it has two copies, which the blocks write in turns.
  Largest,
  Sum,
  Output,
};

struct InScratch {
  Kept what = Kept::Scores;
  /// As the block before has left it.
  bool is_earlier = false;
};

/// What one block alone gives, where the blocks are shared out among threads.
struct OfBlock {
  Kept what = Kept::Largest;
};

/// One of the kernel's own tensors.
struct InKernel {
  Layout layout;
  /// Among the kernel's operands; none for its result.
  std::optional<int64_t> operand;
  /// The batch axes of its link, which the heads count through.
  Shape heads;
  /// From one query to the next, and from one key to the next.
  Dim query_stride = 0;
  Dim key_stride = 0;
};

using Home = std::variant<InScratch, InKernel, OfBlock>;

struct Part {
  Workload workload;
  std::vector<Home> operands;
  Home result;
  /// Its last operand is the block's values, which it can bring into the cache.
  bool fetches_values = false;
};

struct KeyBlock {
  Dim queries;
  Dim keys;
  bool is_last = true;
  /// False if it is the only one.
  bool carries = false;
  bool has_few_queries = false;
};

/// Whether what is fused after the softmax gives the same on a block as on a whole row.
bool has_running_softmax(const Workload& attention);

/// Those that come before the first of several blocks.
std::vector<Part> starting_parts(const Workload& attention, const Dim& queries);
std::vector<Part> parts_of(const Workload& attention, const KeyBlock& block);
/// For blocks that are shared out: those that store what one has given, and those that add that to
/// the blocks before it.
std::vector<Part> handing_parts(const Workload& attention, const Dim& queries);
std::vector<Part> merging_parts(const Workload& attention, const Dim& queries);

}  // namespace nncc::attention
