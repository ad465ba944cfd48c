#include "codegen/kernels/multiply_adds.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace nncc {
namespace {

/// The sum that alone uses a product, if the two are in different blocks.
llvm::Instruction* distant_sum_of(llvm::Instruction& product) {
  if (product.getOpcode() != llvm::Instruction::FMul || !product.hasOneUse()) return nullptr;
  llvm::Instruction* const user = product.user_back();
  const bool adds =
      user->getOpcode() == llvm::Instruction::FAdd || user->getOpcode() == llvm::Instruction::FSub;
  return adds && user->getParent() != product.getParent() ? user : nullptr;
}

bool is_one_register(const llvm::Value& value) {
  return value.getType() ==
         llvm::FixedVectorType::get(llvm::Type::getFloatTy(value.getContext()), 4);
}

/// Passes the loads through an empty piece of assembly, which no scheduler looks into.
void tie_together(const std::vector<llvm::Instruction*>& loads, llvm::Instruction* place) {
  const std::vector<llvm::Type*> types(loads.size(), loads[0]->getType());
  std::string constraints;
  for (size_t i = 0; i < loads.size(); ++i) constraints += "=w,";
  for (size_t i = 0; i < loads.size(); ++i) constraints += std::to_string(i) + ',';
  constraints.pop_back();
  auto* const type =
      llvm::FunctionType::get(llvm::StructType::get(place->getContext(), types), types, false);
  llvm::IRBuilder<> builder(place);
  llvm::CallInst* const tied =
      builder.CreateCall(llvm::InlineAsm::get(type, "", constraints, false),
                         std::vector<llvm::Value*>(loads.begin(), loads.end()));
  tied->setDoesNotAccessMemory();
  for (unsigned i = 0; i < loads.size(); ++i) {
    loads[i]->replaceUsesWithIf(builder.CreateExtractValue(tied, i),
                                [&](const llvm::Use& use) { return use.getUser() != tied; });
  }
}

void gather_loads(llvm::BasicBlock& loop, int64_t registers) {
  std::vector<llvm::Instruction*> loads;
  llvm::SmallSetVector<llvm::Value*, 32> dependent;
  int64_t products = 0;
  for (llvm::Instruction& instruction :
       llvm::make_range(loop.getFirstNonPHIIt(), loop.getTerminator()->getIterator())) {
    if (llvm::any_of(instruction.operands(),
                     [&](llvm::Value* operand) { return dependent.contains(operand); })) {
      if (instruction.mayReadOrWriteMemory()) return;
      dependent.insert(&instruction);
      products += instruction.getOpcode() == llvm::Instruction::FMul ? 1 : 0;
    } else if (llvm::isa<llvm::LoadInst>(instruction) && is_one_register(instruction)) {
      dependent.insert(loads.emplace_back(&instruction));
    }
  }
  const int64_t count = std::ssize(loads);
  if (count < 2 || products < 2 * count ||
      count + llvm::count_if(loop.phis(), is_one_register) > registers)
    return;
  tie_together(loads, loop.getTerminator());
  for (llvm::Value* value : dependent) {
    if (!llvm::isa<llvm::LoadInst>(value))
      llvm::cast<llvm::Instruction>(value)->moveBefore(loop.getTerminator()->getIterator());
  }
}

}  // namespace

void allow_fused_multiply_adds(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      if (llvm::isa<llvm::FPMathOperator>(instruction)) instruction.setHasAllowContract(true);
      // A product that was hoisted out of a loop goes back to its sum. Otherwise tiles that overlap
      // would round differently, and the result depend on which thread is last.
      if (llvm::Instruction* const sum = distant_sum_of(instruction))
        instruction.moveBefore(sum->getIterator());
    }
  }
}

void gather_loads_of_products(llvm::Module& module, int64_t registers) {
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : function) {
      if (llvm::is_contained(llvm::successors(&block), &block)) gather_loads(block, registers);
    }
  }
}

}  // namespace nncc
