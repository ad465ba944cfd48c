#pragma once

#include <stdint.h>

/// What nncc tells the runtime about a model. Every field is the size of a pointer, so that
/// packaging/description.cpp can write these tables for any target as plain rows of words.
namespace nncc::runtime {

/// Entries in a run's table of base addresses. The inputs and then the outputs follow, and then
/// those that the program sets.
/// The row padding is an int32 for each input: the bytes between two rows of an image.
enum Base : uint8_t { kWeightsBase, kArenaBase, kRowPaddingBase, kSizesBase, kFirstPortBase };

/// A run's table of sizes holds int64. It starts with a row for each input, output and state: its
/// sizes, and then how many bytes it has, or has room for.
constexpr intptr_t kBytesColumn = 16;
constexpr intptr_t size_slot(intptr_t row, intptr_t column) {
  return row * (kBytesColumn + 1) + column;
}

struct Address {
  intptr_t base;
  intptr_t offset;
};

/// Where a thread is in a row pipeline (pipeline.h). It lasts from one range of a call's tasks to
/// the next, so that a thread which goes on where it stopped need not compute any row again.
struct Bookmark {
  static constexpr int32_t kMostStages = 48;

  /// The part of a stage's result that is in scratch: the bytes from `origin` to `end`.
  struct Window {
    int64_t origin;
    int64_t end;
    intptr_t next_band;
  };

  /// Of the stage that is running: where the tensors that it reads and writes would start.
  char* source;
  char* target;
  /// If this is negative, nothing else is set.
  int32_t next_task = -1;
  Window windows[kMostStages];
};

/// `operands` are the result, the temporary, the kernel's operands, its symbols, and then the int32
/// that it sets if a float16 overflows.
enum OperandSlot : uint8_t { kResultSlot, kTemporarySlot, kFirstOperandSlot };
using KernelFunction = void (*)(char* const* bases, const Address* operands, char* scratch,
                                int32_t first_task, int32_t end_task, Bookmark* bookmark);

struct Call {
  KernelFunction function;
  const Address* operands;
  intptr_t tasks;
  /// How many tasks a thread takes at a time. If that is all of them, no other thread helps.
  intptr_t grain;
};

/// Unless it says otherwise, the fields of an instruction are slots in the table of sizes.
enum Opcode : uint8_t {
  kCall,       ///< Makes call number `target`.
  kCallSized,  ///< The same, with `left` tasks.
  kSet,        ///< `left` is the value itself.
  kAdd,
  kMultiply,
  kDivide,  ///< Rounds down. A divisor below 1 counts as 1.
  kMin,
  kMax,
  kLoadByte,  ///< These three read at base number `left`, plus `right` bytes.
  kLoadInt32,
  kLoadInt64,
  kPoint,       ///< Sets base number `target` to base number `left`, plus a size.
  kJumpUnless,  ///< To instruction number `target`, unless left < right.
  kRequire,     ///< Ends the run with the status `target`, unless left <= right.
  kClear,       ///< Zeroes `right` bytes from offset `target` of the arena.
  kRestore,     ///< The same with the bytes from offset `left` of the weights.
};

struct Instruction {
  intptr_t opcode;
  intptr_t target;
  intptr_t left;
  intptr_t right;
  /// Of kRequire. These two characters stand for the values of `left` and `right`.
  const char* message;
};

constexpr char kLeftValue = '\1';
constexpr char kRightValue = '\2';

/// A call whose tasks are counted at run time is shared out only if it has more grains than this.
constexpr intptr_t kLeastSharedGrains = 4;

/// The words of CPUID, or of the auxiliary vector, in which features are looked up.
enum CpuWord : uint8_t {
  kX86Leaf1Ecx,
  kX86Leaf7Ebx,
  kX86Leaf7Ecx,
  kX86Leaf7Edx,
  kX86Leaf7Sub1Eax,
  kX86ExtendedEcx,
  kX86SavedState,
  kCpuWords,
  kArmHwcap = 0,
  kArmHwcap2 = 1
};

/// AMX's shapes and data, in kX86SavedState.
constexpr uintptr_t kX86TileState = uintptr_t{3} << 17U;
constexpr uintptr_t kAArch64Neon = 3;
/// Both for scalars and for vectors.
constexpr uintptr_t kAArch64HalfArithmetic = uintptr_t{3} << 9U;
constexpr uintptr_t kAArch64DotProduct = uintptr_t{1} << 20U;
/// In kArmHwcap2.
constexpr uintptr_t kAArch64IntegerMatrices = uintptr_t{1} << 13U;

/// The program for one of a library's CPUs.
struct Variant {
  const char* cpu;
  const Call* calls;
  intptr_t call_count;
  /// In three parts. The first resets the state, the second finds the outputs' sizes from the
  /// inputs', and with the third that makes a run.
  const Instruction* instructions;
  intptr_t end_of_reset;
  intptr_t end_of_sizing;
  intptr_t end_of_run;
  /// Where each state starts in the arena.
  const intptr_t* state_offsets;
  intptr_t is_for_in_order_cores;
  uintptr_t required_cpu_bits[kCpuWords];
};

/// A file of weights starts with a header that names the programs that it fits, and ends with the
/// checksum of all that follows it.
constexpr int64_t kWeightsChecksumOffset = 56;
constexpr int64_t kWeightsHeaderBytes = 64;

/// How an image input becomes the model's picture, as in framing.h.
struct FrameInput {
  intptr_t fit;
  intptr_t turns;
  /// Of the model's picture, or 0 if it has the size of the turned frame.
  intptr_t height;
  intptr_t width;
};

struct Description {
  const void* info;
  /// If the weights are in a file, this is its header up to the checksum.
  const char* weights;
  /// 0 if the library holds the weights.
  uintptr_t weights_file_bytes;
  /// The most capable first.
  const Variant* variants;
  intptr_t variant_count;
  intptr_t base_count;
  intptr_t size_count;
  intptr_t arena_bytes;
  intptr_t scratch_bytes;
  const char* missing_cpu_message;
  /// A pointer to an nncc_tensor_info for each. A state has the strides of the shape in that.
  const void* states;
  intptr_t state_count;
  /// The state that starts with the seed, or -1.
  intptr_t random_state;
  /// For each input. Null unless it is the first plane of an image.
  const FrameInput* const* frames;
};

/// A workspace holds, from its first cache line on: the context, the sizes, the base addresses, the
/// row padding, a slot for each thread, the arena, and each thread's scratch.
constexpr int64_t kLineBytes = 64;
constexpr int64_t kContextBytes = 1024;
constexpr int64_t kSlotBytes = 128;

/// There are more bases than inputs.
constexpr int64_t tables_bytes(int64_t bases, int64_t sizes) {
  return ((sizes * 8 + bases * (8 + 4)) / kLineBytes + 1) * kLineBytes;
}

constexpr int64_t shared_workspace_bytes(int64_t bases, int64_t sizes, int64_t arena_bytes) {
  return kLineBytes - 1 + kContextBytes + tables_bytes(bases, sizes) + arena_bytes;
}

constexpr int64_t thread_workspace_bytes(int64_t scratch_bytes) {
  return kSlotBytes + scratch_bytes;
}

/// Huge pages spare a large workspace its TLB misses, and keep its strides as planned in the
/// caches.
constexpr int64_t kHugePageBytes = int64_t{2} << 20;
constexpr bool deserves_huge_pages(int64_t bytes) { return bytes >= kHugePageBytes / 2; }

constexpr int32_t kMostThreads = 1024;
constexpr int32_t kDefaultSpinMicroseconds = 500;

}  // namespace nncc::runtime
