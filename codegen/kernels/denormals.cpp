#include "codegen/kernels/denormals.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "codegen/kernels/float_state.h"
#include "codegen/kernels/phases.h"

namespace nncc {
namespace {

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
  const auto toggle_before = [&](llvm::Instruction* instruction) {
    llvm::IRBuilder<> builder(instruction);
    toggle_flushing(builder, architecture);
  };
  for (llvm::Function& phase : module) {
    if (!phase.getName().starts_with(kPhasePrefix)) continue;
    toggle_before(&phase.getEntryBlock().front());
    for (llvm::BasicBlock& block : phase) {
      if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) toggle_before(block.getTerminator());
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
