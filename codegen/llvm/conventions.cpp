#include "codegen/llvm/conventions.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace nncc {

void protect_control_flow(llvm::Module& module) {
  const llvm::Triple& triple = module.getTargetTriple();
  if (!triple.isOSBinFormatELF()) return;
  const auto set_flag = [&](llvm::StringRef name) {
    module.setModuleFlag(llvm::Module::Min, name, 1);
  };
  // All of these instructions do nothing on a CPU from before their time.
  if (triple.isX86()) {
    set_flag("cf-protection-branch");
    set_flag("cf-protection-return");
  } else if (triple.isAArch64()) {
    for (const char* name :
         {"branch-target-enforcement", "sign-return-address", "guarded-control-stack"})
      set_flag(name);
    for (llvm::Function& function : module) {
      if (function.isDeclaration()) continue;
      function.addFnAttr("branch-target-enforcement");
      function.addFnAttr("sign-return-address", "non-leaf");
      function.addFnAttr("sign-return-address-key", "a_key");
      function.addFnAttr("guarded-control-stack");
    }
  }
}

void suit_both_float_conventions(llvm::Module& module) {
  constexpr llvm::StringRef kCompatible = ".eabi_attribute Tag_ABI_VFP_args, 3";
  if (!llvm::StringRef(module.getModuleInlineAsm()).contains(kCompatible))
    module.appendModuleInlineAsm(kCompatible);
}

void expect_word_alignment_only(llvm::Module& module) {
  const llvm::Align word(4);
  const auto may_be_weights = [](const llvm::Value* address) {
    return !llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(llvm::getUnderlyingObject(address));
  };
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* const load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
        if (may_be_weights(load->getPointerOperand()))
          load->setAlignment(std::min(load->getAlign(), word));
      } else if (auto* const call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
        // Copies and masked loads.
        for (unsigned i = 0; i < call->arg_size(); ++i) {
          if (call->getParamAlign(i).valueOrOne() <= word) continue;
          call->removeParamAttr(i, llvm::Attribute::Alignment);
          call->addParamAttr(i, llvm::Attribute::getWithAlignment(module.getContext(), word));
        }
      }
    }
  }
}

}  // namespace nncc
