#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "codegen/target/target.h"
#include "support/files.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
class raw_pwrite_stream;
}  // namespace llvm

namespace nncc {

std::unique_ptr<llvm::Module> parse_bitcode(std::string_view bitcode, llvm::LLVMContext& context);

/// Reports a failure to write as a UserError, where LLVM would abort.
void write_through_stream(const Path& path,
                          const std::function<void(llvm::raw_pwrite_stream&)>& write);

/// Turns LLVM modules into machine code for a target. Halide's own LLVM knows no Cortex CPUs.
class Backend {
 public:
  /// Kernels are for the target's own CPU. The runtime is for the baseline, since it has to be able
  /// to say that a CPU will not do.
  enum class Level : uint8_t { TargetCpu, Baseline };

  /// Comments in assembly name the block of LLVM's IR that each part comes from.
  enum class Comments : uint8_t { Without, With };

  Backend(const Target& target, Level level, Comments comments = Comments::Without);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  /// Gives the module this triple and its conventions, and each of its functions this CPU.
  void retarget(llvm::Module& module) const;
  /// For code that has not been through Halide, which optimizes its own.
  void optimize(llvm::Module& module) const;
  /// For code that has: drops the stores and loads that opaque calls had made necessary.
  void move_into_registers(llvm::Module& module) const;
  std::string emit_object(llvm::Module& module) const;
  std::string emit_assembly(llvm::Module& module) const;
  void write_object(llvm::Module& module, const Path& path) const;

 private:
  void emit(llvm::Module& module, llvm::raw_pwrite_stream& stream, bool as_text) const;
  std::string emit_to_string(llvm::Module& module, bool as_text) const;

  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace nncc
