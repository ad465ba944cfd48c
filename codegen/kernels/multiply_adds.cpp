#include "codegen/kernels/multiply_adds.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <string>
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

bool is_product(const llvm::Instruction& instruction) {
  const auto* const call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call != nullptr ? call->getIntrinsicID() == llvm::Intrinsic::fmuladd
                         : instruction.getOpcode() == llvm::Instruction::FMul;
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
      products += is_product(instruction) ? 1 : 0;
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

void gather_loads_of_products(llvm::Module& module, int64_t registers) {
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : function) {
      if (llvm::is_contained(llvm::successors(&block), &block)) gather_loads(block, registers);
    }
  }
}

}  // namespace nncc
