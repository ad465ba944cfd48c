// Apart from backend.cpp, because these headers are slow to compile.

#include <llvm/Passes/PassBuilder.h>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/errors.h"

namespace nncc {
namespace {

/// `pipeline` is as for `opt -passes`.
void run_passes(llvm::Module& module, llvm::TargetMachine& machine, llvm::StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  or_bug(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

}  // namespace

void Backend::optimize(llvm::Module& module) const { run_passes(module, *machine_, "default<O2>"); }

void Backend::move_into_registers(llvm::Module& module) const {
  run_passes(module, *machine_,
             "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,loop-mssa(licm))");
}

}  // namespace nncc
