#include "codegen/kernels/multiply_adds.h"

#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "schedules/markers.h"

namespace nncc {
namespace {

/// Makes one instruction of a sum and a product that nothing else uses.
void fuse_with_product(llvm::Instruction& sum) {
  for (const unsigned side : {0, 1}) {
    auto* const product = llvm::dyn_cast<llvm::Instruction>(sum.getOperand(side));
    if (product == nullptr || product->getOpcode() != llvm::Instruction::FMul ||
        !product->hasOneUse())
      continue;
    llvm::IRBuilder<> builder(&sum);
    llvm::Value* factor = product->getOperand(0);
    llvm::Value* addend = sum.getOperand(1 - side);
    if (sum.getOpcode() == llvm::Instruction::FSub) {
      llvm::Value*& subtracted = side == 0 ? addend : factor;
      subtracted = builder.CreateFNeg(subtracted);
    }
    sum.replaceAllUsesWith(builder.CreateIntrinsic(llvm::Intrinsic::fmuladd, {sum.getType()},
                                                   {factor, product->getOperand(1), addend}));
    sum.eraseFromParent();
    product->eraseFromParent();
    return;
  }
}

}  // namespace

void fuse_multiply_adds(llvm::Module& module) {
  std::vector<llvm::Instruction*> sums;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (instruction.getOpcode() == llvm::Instruction::FAdd ||
          instruction.getOpcode() == llvm::Instruction::FSub)
        sums.push_back(&instruction);
    }
  }
  for (llvm::Instruction* const sum : sums) fuse_with_product(*sum);
}

void reveal_rounded_products(llvm::Module& module) {
  llvm::Function* const zero = module.getFunction(kHiddenZero);
  if (zero == nullptr) return;
  for (llvm::User* const user : llvm::make_early_inc_range(zero->users())) {
    auto* const call = llvm::cast<llvm::CallInst>(user);
    // Otherwise the call would stay for its effects.
    call->addFnAttr(llvm::Attribute::WillReturn);
    call->setDoesNotThrow();
    call->setDoesNotAccessMemory();
    llvm::replaceAndRecursivelySimplify(call, llvm::Constant::getNullValue(call->getType()));
  }
}

}  // namespace nncc
