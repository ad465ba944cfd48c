#include "codegen/llvm/backend.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm/conventions.h"
#include "codegen/llvm/errors.h"
#include "codegen/target/llvm_target.h"
#include "support/error.h"
#include "support/text.h"

namespace nncc {

std::unique_ptr<llvm::Module> parse_bitcode(std::string_view bitcode, llvm::LLVMContext& context) {
  return or_bug(llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "nncc"), context));
}

Backend::Backend(const Target& target, Level level, Comments comments) {
  const bool is_baseline = level == Level::Baseline;
  std::string features(is_baseline ? target.architecture_facts().baseline_switches
                                   : target.llvm_features);
  // An early Cortex-A53 can get a 64-bit multiply-add wrong right after a load or a store.
  if (target.architecture == Architecture::AArch64 && target.format() == ObjectFormat::Elf &&
      (is_baseline || !target.has("dotprod")))
    features += features.empty() ? "+fix-cortex-a53-835769" : ",+fix-cortex-a53-835769";
  llvm::TargetOptions options;
  options.MCOptions.AsmVerbose = comments == Comments::With;
  const bool passes_floats_in_core_registers =
      target.architecture == Architecture::Armv7 && !target.triple.ends_with("hf");
  options.FloatABIType =
      passes_floats_in_core_registers ? llvm::FloatABI::Soft : llvm::FloatABI::Hard;
  // Then memcpy and memset have those names on 32-bit Android too.
  options.EABIVersion = llvm::EABI::GNU;
  if (target.format() == ObjectFormat::Coff)
    options.ExceptionModel = llvm::ExceptionHandling::WinEH;
  machine_.reset(find_llvm_target(target.triple)
                     .createTargetMachine(
                         llvm::Triple(target.llvm_triple()),
                         is_baseline ? target.architecture_facts().baseline_cpu : target.llvm_cpu(),
                         features, options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
                         llvm::CodeGenOptLevel::Aggressive));
}

Backend::~Backend() = default;

void Backend::retarget(llvm::Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  module.setSourceFileName("nncc");
  const llvm::Triple& triple = machine_->getTargetTriple();
  for (llvm::GlobalValue& value : module.global_values()) {
    if (auto* const object = llvm::dyn_cast<llvm::GlobalObject>(&value)) object->setComdat(nullptr);
    // COFF has no visibility, and LLVM would spell it as a directive that few linkers know.
    if (triple.isOSBinFormatCOFF()) value.setVisibility(llvm::GlobalValue::DefaultVisibility);
  }
  module.getComdatSymbolTable().clear();
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    // Profilers and crash reports walk the stack by these tables, from any instruction.
    function.setDoesNotThrow();
    function.setUWTableKind(llvm::UWTableKind::Async);
    function.addFnAttr("target-cpu", machine_->getTargetCPU());
    function.addFnAttr("tune-cpu", machine_->getTargetCPU());
    function.addFnAttr("target-features", machine_->getTargetFeatureString());
    // Without a stated minimum, LLVM keeps vectors as wide as they were written.
    function.removeFnAttr("min-legal-vector-width");
    function.removeFnAttr("reciprocal-estimates");
  }
  protect_control_flow(module);
  if (leaves_float_convention_open(triple.str())) suit_both_float_conventions(module);
}

void Backend::emit(llvm::Module& module, llvm::raw_pwrite_stream& stream, bool as_text) const {
  std::string problems;
  llvm::raw_string_ostream problem_stream(problems);
  if (llvm::verifyModule(module, &problem_stream)) bug("invalid LLVM IR: " + problems);
  llvm::legacy::PassManager passes;
  const auto kind =
      as_text ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  ensure(!machine_->addPassesToEmitFile(passes, stream, nullptr, kind),
         "LLVM cannot emit this kind of file");
  passes.run(module);
}

std::string Backend::emit_to_string(llvm::Module& module, bool as_text) const {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  emit(module, stream, as_text);
  return std::string(bytes);
}

std::string Backend::emit_object(llvm::Module& module) const {
  return emit_to_string(module, false);
}
std::string Backend::emit_assembly(llvm::Module& module) const {
  return emit_to_string(module, true);
}

void Backend::write_object(llvm::Module& module, const Path& path) const {
  write_through_stream(path, [&](llvm::raw_pwrite_stream& stream) { emit(module, stream, false); });
}

void write_through_stream(const Path& path,
                          const std::function<void(llvm::raw_pwrite_stream&)>& write) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path.string(), error);
  if (!error) {
    write(stream);
    stream.close();
    error = stream.error();
    stream.clear_error();
  }
  require(!error, "cannot write {}: {}", in_quotes(path.string()), error.message());
}

}  // namespace nncc
