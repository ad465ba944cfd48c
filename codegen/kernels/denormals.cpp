#include "codegen/kernels/denormals.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "codegen/kernels/phases.h"

namespace nncc {
namespace {

/// MXCSR's FTZ and DAZ, and the FZ of FPCR and FPSCR.
constexpr uint32_t kX86FlushBits = 0x8040;
constexpr uint32_t kArmFlushBit = 1U << 24U;

/// A function that flips the bits by which this thread flushes. As a call, it keeps its place
/// among the steps.
llvm::Function* define_toggle(llvm::Module& module, Architecture architecture) {
  llvm::IRBuilder<> builder(module.getContext());
  auto* const toggle =
      llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), false),
                             llvm::GlobalValue::InternalLinkage, "toggle_flushing", module);
  toggle->addFnAttr(llvm::Attribute::NoInline);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", toggle));
  const auto toggle_arm = [&](llvm::Intrinsic::ID get, llvm::Intrinsic::ID set) {
    builder.CreateIntrinsic(set,
                            {builder.CreateXor(builder.CreateIntrinsic(get, {}), kArmFlushBit)});
  };
  switch (architecture) {
    case Architecture::X86_64: {
      llvm::Value* const mode = builder.CreateAlloca(builder.getInt32Ty());
      builder.CreateIntrinsic(llvm::Intrinsic::x86_sse_stmxcsr, {mode});
      builder.CreateStore(
          builder.CreateXor(builder.CreateLoad(builder.getInt32Ty(), mode), kX86FlushBits), mode);
      builder.CreateIntrinsic(llvm::Intrinsic::x86_sse_ldmxcsr, {mode});
      break;
    }
    case Architecture::AArch64:
      toggle_arm(llvm::Intrinsic::aarch64_get_fpcr, llvm::Intrinsic::aarch64_set_fpcr);
      break;
    case Architecture::Armv7:
      toggle_arm(llvm::Intrinsic::arm_get_fpscr, llvm::Intrinsic::arm_set_fpscr);
  }
  builder.CreateRetVoid();
  return toggle;
}

bool computes_on_float_vectors(const llvm::Instruction& instruction) {
  if (!llvm::isa<llvm::BinaryOperator, llvm::FCmpInst>(instruction)) return false;
  const llvm::Type* const type = instruction.getOperand(0)->getType();
  return type->isVectorTy() && type->getScalarType()->isFloatTy();
}

void split_into_lanes(llvm::Instruction& whole) {
  llvm::IRBuilder<> builder(&whole);
  const auto* const type = llvm::cast<llvm::FixedVectorType>(whole.getType());
  llvm::Value* result = llvm::PoisonValue::get(whole.getType());
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    llvm::Instruction* const part = whole.clone();
    part->mutateType(type->getElementType());
    for (llvm::Use& operand : part->operands())
      operand.set(builder.CreateExtractElement(operand, lane));
    result = builder.CreateInsertElement(result, builder.Insert(part), lane);
  }
  whole.replaceAllUsesWith(result);
  whole.eraseFromParent();
}

}  // namespace

void keep_denormals(llvm::Module& module, Architecture architecture) {
  llvm::Function* const toggle = define_toggle(module, architecture);
  for (llvm::Function& phase : module) {
    if (!phase.getName().starts_with(kPhasePrefix)) continue;
    llvm::IRBuilder<>(&phase.getEntryBlock().front()).CreateCall(toggle);
    for (llvm::BasicBlock& block : phase) {
      if (llvm::isa<llvm::ReturnInst>(block.getTerminator()))
        llvm::IRBuilder<>(block.getTerminator()).CreateCall(toggle);
    }
  }
}

void compute_lane_by_lane(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      if (computes_on_float_vectors(instruction)) split_into_lanes(instruction);
    }
  }
}

}  // namespace nncc
