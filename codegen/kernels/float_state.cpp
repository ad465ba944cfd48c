#include "codegen/kernels/float_state.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace nncc {
namespace {

namespace intrinsic = llvm::Intrinsic;

/// Some bits of a register.
struct Field {
  intrinsic::ID get;
  intrinsic::ID set;
  uint32_t bits;
};

struct FloatState {
  Architecture architecture;
  Field flushing;
  Field overflow;
};

constexpr FloatState kStates[] = {
    // MXCSR's FTZ and DAZ, and its OE.
    {Architecture::X86_64,
     {intrinsic::x86_sse_stmxcsr, intrinsic::x86_sse_ldmxcsr, 0x8040},
     {intrinsic::x86_sse_stmxcsr, intrinsic::x86_sse_ldmxcsr, 0x8}},
    // FZ and OFC.
    {Architecture::AArch64,
     {intrinsic::aarch64_get_fpcr, intrinsic::aarch64_set_fpcr, 1U << 24U},
     {intrinsic::aarch64_get_fpsr, intrinsic::aarch64_set_fpsr, 0x4}},
    {Architecture::Armv7,
     {intrinsic::arm_get_fpscr, intrinsic::arm_set_fpscr, 1U << 24U},
     {intrinsic::arm_get_fpscr, intrinsic::arm_set_fpscr, 0x4}}};

const FloatState& state_of(Architecture architecture) {
  return *std::ranges::find(kStates, architecture, &FloatState::architecture);
}

/// The body of a function that works on one field.
class FieldAccess {
 public:
  FieldAccess(llvm::Function& function, const Field& field)
      : builder(function.getContext()), field_(field) {
    builder.SetInsertPoint(llvm::BasicBlock::Create(function.getContext(), "", &function));
    // x86 moves its register through memory.
    if (field.get == intrinsic::x86_sse_stmxcsr) {
      memory_ = builder.CreateAlloca(builder.getInt32Ty());
      builder.CreateIntrinsic(field.get, {memory_});
      value_ = builder.CreateLoad(builder.getInt32Ty(), memory_);
    } else {
      value_ = builder.CreateIntrinsic(field.get, {});
    }
  }

  void flip() {
    llvm::Value* const flipped = builder.CreateXor(value_, field_.bits);
    if (memory_ != nullptr) builder.CreateStore(flipped, memory_);
    builder.CreateIntrinsic(field_.set, {memory_ != nullptr ? memory_ : flipped});
  }

  void return_unless_set() {
    llvm::Function* const function = builder.GetInsertBlock()->getParent();
    llvm::BasicBlock* const set = llvm::BasicBlock::Create(builder.getContext(), "", function);
    llvm::BasicBlock* const clear = llvm::BasicBlock::Create(builder.getContext(), "", function);
    builder.CreateCondBr(builder.CreateIsNotNull(builder.CreateAnd(value_, field_.bits)), set,
                         clear);
    llvm::IRBuilder<>(clear).CreateRetVoid();
    builder.SetInsertPoint(set);
  }

  llvm::IRBuilder<> builder;

 private:
  Field field_;
  llvm::Value* memory_ = nullptr;
  llvm::Value* value_ = nullptr;
};

void call(llvm::IRBuilder<>& caller, llvm::StringRef name, const Field& field,
          llvm::ArrayRef<llvm::Value*> arguments,
          llvm::function_ref<void(FieldAccess&, llvm::Function&)> define) {
  llvm::Module& module = *caller.GetInsertBlock()->getModule();
  llvm::Function* function = module.getFunction(name);
  if (function == nullptr) {
    std::vector<llvm::Type*> parameters;
    for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
    function =
        llvm::Function::Create(llvm::FunctionType::get(caller.getVoidTy(), parameters, false),
                               llvm::GlobalValue::InternalLinkage, name, module);
    function->addFnAttr(llvm::Attribute::NoInline);
    FieldAccess access(*function, field);
    define(access, *function);
    access.builder.CreateRetVoid();
  }
  caller.CreateCall(function, arguments);
}

}  // namespace

void toggle_flushing(llvm::IRBuilder<>& builder, Architecture architecture) {
  call(builder, "toggle_flushing", state_of(architecture).flushing, {},
       [](FieldAccess& access, llvm::Function&) { access.flip(); });
}

void clear_overflow(llvm::IRBuilder<>& builder, Architecture architecture) {
  // Writing the register is slow, and seldom needed.
  call(builder, "clear_overflow", state_of(architecture).overflow, {},
       [](FieldAccess& access, llvm::Function&) {
         access.return_unless_set();
         access.flip();
       });
}

void report_overflow(llvm::IRBuilder<>& builder, Architecture architecture, llvm::Value* address,
                     int64_t mark) {
  call(builder, "report_overflow", state_of(architecture).overflow,
       {address, builder.getInt32(mark)}, [](FieldAccess& access, llvm::Function& function) {
         access.return_unless_set();
         // Several threads may write it at once.
         access.builder.CreateAtomicRMW(llvm::AtomicRMWInst::Max, function.getArg(0),
                                        function.getArg(1), llvm::Align(4),
                                        llvm::AtomicOrdering::Monotonic);
       });
}

}  // namespace nncc
