#include "tuner/estimate/trace.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "codegen/kernels/phases.h"
#include "codegen/llvm/errors.h"

namespace nncc {
namespace {

using Access = MemoryModel::Access;

void on_block(MemoryModel* memory, double cycles) { memory->compute(cycles); }

void on_access(MemoryModel* memory, uint64_t address, int64_t bytes, int64_t kind) {
  memory->access(address, bytes, static_cast<Access>(kind));
}

/// Rewrites functions so that they report to a model instead of using memory.
class Instrumenter {
 public:
  Instrumenter(llvm::Module& module, MemoryModel& memory)
      : builder_(module.getContext()), layout_(module.getDataLayout()), memory_(memory) {}

  void report_cycles(llvm::BasicBlock& block, double cycles) {
    builder_.SetInsertPoint(block.getTerminator());
    call(on_block, {llvm::ConstantFP::get(builder_.getDoubleTy(), cycles)});
  }

  void replace_accesses(llvm::Function& function) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      const bool is_for_the_target =
          intrinsic != nullptr && intrinsic->getCalledFunction()->isTargetIntrinsic();
      if (!instruction.mayReadOrWriteMemory() && !is_for_the_target) continue;
      report_access(instruction);
      // Only indices that come from data need a value. One is safe to divide by.
      llvm::Type* const type = instruction.getType();
      if (!type->isVoidTy()) {
        instruction.replaceAllUsesWith(type->isIntOrIntVectorTy()
                                           ? llvm::ConstantInt::get(type, 1)
                                           : llvm::Constant::getNullValue(type));
      }
      instruction.eraseFromParent();
    }
  }

 private:
  template <typename Function>
  void call(Function* function, std::vector<llvm::Value*> args) {
    const auto pointer = [&](auto* target) {
      return builder_.CreateIntToPtr(builder_.getInt64(reinterpret_cast<uintptr_t>(target)),
                                     builder_.getPtrTy());
    };
    args.insert(args.begin(), pointer(&memory_));
    std::vector<llvm::Type*> types;
    for (const llvm::Value* arg : args) types.push_back(arg->getType());
    builder_.CreateCall(llvm::FunctionType::get(builder_.getVoidTy(), types, false),
                        pointer(function), args);
  }

  void report(llvm::Value* address, llvm::Value* bytes, Access kind) {
    // The stack and small tables stay in L1.
    if (llvm::isa<llvm::AllocaInst, llvm::Constant>(llvm::getUnderlyingObject(address, 0))) return;
    call(on_access, {builder_.CreatePtrToInt(address, builder_.getInt64Ty()),
                     builder_.CreateZExt(bytes, builder_.getInt64Ty()),
                     builder_.getInt64(static_cast<uint64_t>(kind))});
  }

  void report_access(llvm::Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (llvm::Value* address = llvm::getLoadStorePointerOperand(&instruction)) {
      report(address,
             builder_.getInt64(layout_.getTypeStoreSize(llvm::getLoadStoreType(&instruction))),
             llvm::isa<llvm::LoadInst>(instruction) ? Access::Load : Access::Store);
    } else if (const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
      if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(block))
        report(copy->getRawSource(), copy->getLength(), Access::Load);
      report(block->getRawDest(), block->getLength(), Access::Store);
    } else if (intrinsic != nullptr && intrinsic->getIntrinsicID() == llvm::Intrinsic::prefetch) {
      report(intrinsic->getArgOperand(0), builder_.getInt64(1), Access::Prefetch);
    }
  }

  llvm::IRBuilder<> builder_;
  const llvm::DataLayout& layout_;
  MemoryModel& memory_;
};

/// Keeps only what branches and reports depend on.
void remove_arithmetic(llvm::Function& function) {
  llvm::DenseSet<const llvm::Value*> needed;
  std::vector<const llvm::Instruction*> pending;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (instruction.isTerminator() || instruction.mayReadOrWriteMemory())
      pending.push_back(&instruction);
  }
  while (!pending.empty()) {
    const llvm::Instruction* const instruction = pending.back();
    pending.pop_back();
    if (!needed.insert(instruction).second) continue;
    for (const llvm::Value* operand : instruction->operand_values()) {
      if (const auto* source = llvm::dyn_cast<llvm::Instruction>(operand))
        pending.push_back(source);
    }
  }
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (needed.contains(&instruction)) continue;
    instruction.replaceAllUsesWith(llvm::PoisonValue::get(instruction.getType()));
    instruction.eraseFromParent();
  }
}

}  // namespace

Trace::Trace(std::unique_ptr<llvm::LLVMContext> context, std::unique_ptr<llvm::Module> module,
             std::span<const double> block_cycles, int64_t slots, std::vector<int64_t> sizes,
             MemoryModel& memory)
    : sizes_(std::move(sizes)) {
  Instrumenter instrumenter(*module, memory);
  auto cycles = block_cycles.begin();
  for (llvm::Function& function : *module) {
    if (function.isDeclaration()) continue;
    // The tables of addresses are really there.
    if (!function.hasFnAttribute(kOnlyDirects)) instrumenter.replace_accesses(function);
    for (llvm::BasicBlock& block : function) instrumenter.report_cycles(block, *cycles++);
    remove_arithmetic(function);
    function.setAttributes({});
    function.setVisibility(llvm::GlobalValue::DefaultVisibility);
  }
  auto machine = or_bug(llvm::orc::JITTargetMachineBuilder::detectHost());
  machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  jit_ = or_bug(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(std::move(machine)).create());
  module->setTargetTriple(jit_->getTargetTriple());
  module->setDataLayout(jit_->getDataLayout());
  or_bug(jit_->addIRModule({std::move(module), std::move(context)}));
  for (int64_t slot = 0; slot < slots; ++slot)
    operands_.push_back({0, static_cast<intptr_t>(address_of(slot))});
  for (const int64_t& size : sizes_) operands_.push_back({0, reinterpret_cast<intptr_t>(&size)});
}

Trace::~Trace() = default;

uint64_t Trace::address_of(int64_t slot) {
  // Far apart, and not all in the same cache sets.
  constexpr uint64_t kDistance = (uint64_t{1} << 36U) + 1237 * kCacheLine;
  return (slot + 2) * kDistance;
}

void Trace::play(int64_t phase, int64_t tasks) {
  char* const no_base = nullptr;
  auto* const scratch = reinterpret_cast<char*>(address_of(-1));  // NOLINT(*-no-int-to-ptr)
  runtime::Bookmark bookmark;
  or_bug(jit_->lookup(phase_symbol(phase)))
      .toPtr<runtime::KernelFunction>()(&no_base, operands_.data(), scratch, 0,
                                        static_cast<int32_t>(tasks), &bookmark);
}

}  // namespace nncc
