#pragma once

#include <memory>
#include <span>

#include "runtime/description.h"
#include "tuner/estimate/memory_model.h"

namespace llvm {
class LLVMContext;
class Module;
namespace orc {
class LLJIT;
}
}  // namespace llvm

namespace nncc {

/// A routine for any target, cut down to its loops and addresses and compiled for this machine. It
/// computes nothing and touches no tensor: it tells a MemoryModel what the real code would do.
class Trace {
 public:
  /// `block_cycles` has an entry for each basic block, and `slots` counts runtime::OperandSlot up
  /// to the symbols, whose values are `sizes`.
  Trace(std::unique_ptr<llvm::LLVMContext> context, std::unique_ptr<llvm::Module> module,
        std::span<const double> block_cycles, int64_t slots, std::vector<int64_t> sizes,
        MemoryModel& memory);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Where the model sees the tensor in a slot.
  static uint64_t address_of(int64_t slot);

  /// The first `tasks` of a phase.
  void play(int64_t phase, int64_t tasks);

 private:
  std::unique_ptr<llvm::orc::LLJIT> jit_;
  std::vector<int64_t> sizes_;
  std::vector<runtime::Address> operands_;
};

}  // namespace nncc
