#include "codegen/kernels/phases.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/kernels/float_state.h"
#include "compiler/types/lower_formula.h"
#include "runtime/description.h"

namespace nncc {
namespace {

struct IndexCode {
  llvm::IRBuilder<>& builder;
  std::map<std::string, llvm::Value*> symbols;

  llvm::Value* constant(int64_t value) const {
    return llvm::ConstantInt::getSigned(builder.getInt32Ty(), value);
  }
  llvm::Value* symbol(const Symbol& symbol) const { return symbols.at(symbol.name); }
  llvm::Value* apply(Formula::Operation operation, llvm::Value* left, llvm::Value* right) const {
    if (operation == Formula::Operation::Add) return builder.CreateAdd(left, right);
    if (operation == Formula::Operation::Multiply) return builder.CreateMul(left, right);
    if (operation != Formula::Operation::Divide) {
      return builder.CreateBinaryIntrinsic(
          operation == Formula::Operation::Min ? llvm::Intrinsic::smin : llvm::Intrinsic::smax,
          left, right);
    }
    // For a negative dividend, rounding down is dividing its complement.
    llvm::Value* const sign = builder.CreateAShr(left, 31);
    return builder.CreateXor(builder.CreateUDiv(builder.CreateXor(left, sign), right), sign);
  }
};

/// Builds the function that runs a range of one phase's tasks.
class PhaseFunction {
 public:
  PhaseFunction(llvm::Module& module, int64_t phase, Architecture architecture)
      : module_(module), architecture_(architecture), builder_(module.getContext()) {
    llvm::Type* const pointer = builder_.getPtrTy();
    llvm::Type* const index = builder_.getInt32Ty();
    function_ = llvm::Function::Create(
        llvm::FunctionType::get(builder_.getVoidTy(), {pointer, pointer, pointer, index, index},
                                false),
        llvm::GlobalValue::ExternalLinkage, phase_symbol(phase), module);
    function_->setVisibility(llvm::GlobalValue::HiddenVisibility);
    function_->setDoesNotThrow();
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function_));
  }

  /// Takes this phase's steps off the front of `steps`.
  void build(const Plan& plan, const Phase& phase, std::span<const StepFunction>& steps) {
    std::vector<llvm::Value*> sizes;
    for (const std::string& name : plan.symbols) {
      // All targets are little-endian, so this is the lower half of the int64.
      llvm::Value* const address =
          pointer_to(Region::of_operand(plan.operands + std::ssize(sizes)));
      sizes.push_back(indices_.symbols[name] = builder_.CreateLoad(builder_.getInt32Ty(), address));
    }
    std::map<Region, llvm::Value*> pointers;
    size_t count = 0;
    for (const StepLoop& loop : phase.loops) count += loop.steps.size();
    for (const StepFunction& step : steps.first(count)) {
      for (const Region& region : step.regions) {
        if (!pointers.contains(region)) pointers[region] = pointer_to(region);
      }
    }
    llvm::Value* const memory = phase.job ? list_memory(plan) : nullptr;
    llvm::Value* const extents = phase.job ? list_extents(*phase.job) : nullptr;
    llvm::Value* const overflow =
        plan.reports_overflow ? pointer_to(Region::of_operand(plan.operands + std::ssize(sizes)))
                              : nullptr;
    if (overflow != nullptr) clear_overflow(builder_, architecture_);
    repeat(function_->getArg(3), function_->getArg(4), [&](llvm::Value* task) {
      if (phase.job) call_irregular(phase.job->call, extents, memory, task);
      for (const StepLoop& loop : phase.loops) {
        const bool pauses = overflow != nullptr && loop.ignores_overflow;
        if (pauses) report_overflow(builder_, architecture_, overflow);
        repeat_up_to(loop.rounds, [&](llvm::Value* round) {
          for (const StepFunction& step : steps.first(loop.steps.size())) {
            std::vector<llvm::Value*> args;
            for (const Region& region : step.regions) args.push_back(pointers.at(region));
            args.insert(args.end(), {task, round});
            args.insert(args.end(), sizes.begin(), sizes.end());
            builder_.CreateCall(module_.getFunction(step.name), args);
          }
        });
        if (pauses) clear_overflow(builder_, architecture_);
        steps = steps.subspan(loop.steps.size());
      }
    });
    if (overflow != nullptr) report_overflow(builder_, architecture_, overflow);
    builder_.CreateRetVoid();
  }

 private:
  llvm::Value* list_memory(const Plan& plan) {
    std::vector<Region> regions = {
        Region::result(), plan.temporary_bytes > 0 ? Region::temporary() : Region::scratch()};
    for (int64_t i = 0; i < plan.operands; ++i) regions.push_back(Region::of_operand(i));
    llvm::Value* const list =
        builder_.CreateAlloca(llvm::ArrayType::get(builder_.getPtrTy(), regions.size()));
    for (size_t i = 0; i < regions.size(); ++i) {
      builder_.CreateStore(pointer_to(regions[i]),
                           builder_.CreateConstGEP1_64(builder_.getPtrTy(), list, i));
    }
    return list;
  }

  llvm::Value* list_extents(const irregular::Job& job) {
    llvm::Type* const type = builder_.getInt32Ty();
    llvm::Value* const list = builder_.CreateAlloca(llvm::ArrayType::get(type, job.extents.size()));
    for (size_t i = 0; i < job.extents.size(); ++i)
      builder_.CreateStore(compute(job.extents.at(i)), builder_.CreateConstGEP1_64(type, list, i));
    return list;
  }

  llvm::Value* compute(const Formula& formula) { return lower_index(formula, indices_); }

  void call_irregular(const irregular::Call& call, llvm::Value* extents, llvm::Value* memory,
                      llvm::Value* task) {
    llvm::GlobalVariable* const constant = builder_.CreateGlobalString(
        {reinterpret_cast<const char*>(&call), sizeof(call)}, "", 0, &module_, /*AddNull=*/false);
    constant->setAlignment(llvm::Align(alignof(irregular::Call)));
    builder_.CreateCall(module_.getFunction("nncc_irregular"), {constant, extents, memory, task});
  }

  llvm::Value* pointer_to(const Region& region) {
    llvm::Value* start = function_->getArg(2);
    if (region.base != Region::Base::Scratch) {
      int64_t slot =
          region.base == Region::Base::Result ? runtime::kResultSlot : runtime::kTemporarySlot;
      if (region.base == Region::Base::Operand) slot = runtime::kFirstOperandSlot + region.operand;
      llvm::Type* const word = builder_.getIntPtrTy(module_.getDataLayout());
      const auto field = [&](int64_t index) {
        return builder_.CreateLoad(
            word, builder_.CreateConstGEP1_64(word, function_->getArg(1), 2 * slot + index));
      };
      llvm::Value* const base =
          builder_.CreateGEP(builder_.getPtrTy(), function_->getArg(0), field(0));
      llvm::Value* const offset = field(1);
      start = builder_.CreatePtrAdd(builder_.CreateLoad(builder_.getPtrTy(), base), offset);
    }
    return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), start, region.byte_offset);
  }

  void repeat_up_to(const Dim& count, const std::function<void(llvm::Value*)>& body) {
    llvm::Value* const end = compute(count);
    if (count.lowest() > 0) return repeat(builder_.getInt32(0), end, body);
    llvm::BasicBlock* const some = llvm::BasicBlock::Create(module_.getContext(), "", function_);
    llvm::BasicBlock* const after = llvm::BasicBlock::Create(module_.getContext(), "", function_);
    builder_.CreateCondBr(builder_.CreateIsNotNull(end), some, after);
    builder_.SetInsertPoint(some);
    repeat(builder_.getInt32(0), end, body);
    builder_.CreateBr(after);
    builder_.SetInsertPoint(after);
  }

  /// A loop that runs at least once.
  void repeat(llvm::Value* begin, llvm::Value* end, const std::function<void(llvm::Value*)>& body) {
    llvm::BasicBlock* const before = builder_.GetInsertBlock();
    llvm::BasicBlock* const top = llvm::BasicBlock::Create(module_.getContext(), "", function_);
    builder_.CreateBr(top);
    builder_.SetInsertPoint(top);
    llvm::PHINode* const index = builder_.CreatePHI(begin->getType(), 2);
    body(index);
    llvm::Value* const next = builder_.CreateAdd(index, builder_.getInt32(1));
    index->addIncoming(begin, before);
    index->addIncoming(next, builder_.GetInsertBlock());
    llvm::BasicBlock* const after = llvm::BasicBlock::Create(module_.getContext(), "", function_);
    builder_.CreateCondBr(builder_.CreateICmpSLT(next, end), top, after);
    builder_.SetInsertPoint(after);
  }

  llvm::Module& module_;
  Architecture architecture_;
  llvm::IRBuilder<> builder_;
  llvm::Function* function_;
  IndexCode indices_{builder_};
};

}  // namespace

std::string phase_symbol(int64_t phase) { return fmt::format("{}{}", kPhasePrefix, phase); }

void add_phase_functions(llvm::Module& module, const Plan& plan,
                         std::span<const StepFunction> steps, Architecture architecture) {
  for (int64_t phase = 0; phase < std::ssize(plan.phases); ++phase)
    PhaseFunction(module, phase, architecture).build(plan, plan.phases[phase], steps);
}

}  // namespace nncc
