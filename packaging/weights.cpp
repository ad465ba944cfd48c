#include "packaging/weights.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/BLAKE3.h>

#include <bit>
#include <fstream>

#include "codegen/instructions.h"
#include "codegen/llvm/backend.h"
#include "codegen/llvm/errors.h"
#include "packaging/names.h"
#include "packaging/symbols.h"
#include "runtime/checksum.h"
#include "support/text.h"

namespace nncc {
namespace {

constexpr std::string_view kMagic = "nncc weights 4\n";

/// The caller quantizes by these scales, which are in the library's tables and in no kernel.
std::string signature_of(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    const Quantization quantization = port.quantization.value_or(Quantization());
    text +=
        fmt::format("{} {} {} {} {} {}\n", name_of(port.type.dtype), lowest_sizes(port.type.shape),
                    highest_sizes(port.type.shape), quantization.scales, quantization.zero_points,
                    quantization.axis.value_or(-1));
  }
  return text + '\n';
}

std::string describe_use_of_weights(const ScheduledProgram& scheduled) {
  std::string text =
      signature_of(scheduled.program.inputs) + signature_of(scheduled.program.outputs);
  for (const auto& [workload, plan] : scheduled.routines) {
    text += fmt::format("{}{} {} {}\n", to_string(workload), describe_schedule(plan),
                        plan.template_version, plan.vector_bytes);
  }
  const Instructions instructions = make_instructions(scheduled);
  for (size_t i = 0; i < scheduled.kernels.size(); ++i) {
    text += fmt::format("\n{}:", scheduled.kernels[i].routine);
    for (const auto& [base, offset] : instructions.operands[i])
      text += fmt::format(" {}+{}", base, offset);
  }
  for (const auto& [opcode, target, left, right, message] : instructions.list)
    text += fmt::format("\n{} {} {} {}", static_cast<int>(opcode), target, left, right);
  return text;
}

int64_t file_offset_of(const std::string& symbol_name, const Path& path) {
  const auto owner = or_bug(llvm::object::ObjectFile::createObjectFile(path.string()));
  const llvm::object::ObjectFile& object = *owner.getBinary();
  for (const llvm::object::SymbolRef& symbol : object.symbols()) {
    if (or_bug(symbol.getName()) != symbol_name) continue;
    const llvm::object::SectionRef section = *or_bug(symbol.getSection());
    const int64_t section_start = or_bug(section.getContents()).data() - object.getData().data();
    return section_start + static_cast<int64_t>(or_bug(symbol.getAddress()) - section.getAddress());
  }
  bug("the object has no weights");
}

void for_each_weight_block(const ScheduledProgram& scheduled, const TakePart& take) {
  for (const WeightBlock& block : scheduled.weights) {
    const std::string packed = block.packing ? pack(*block.packing, block.source) : std::string();
    const std::string_view bytes = block.packing ? packed : block.source.bytes();
    ensure(std::ssize(bytes) == block.bytes(), "packed weights do not have their planned size");
    take(block.offset, bytes);
  }
}

/// Overwrites zeros that the file has with the parts that `produce` gives.
void fill_in(const Path& path, int64_t start, const std::function<void(const TakePart&)>& produce) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  produce([&](int64_t offset, std::string_view bytes) {
    file.seekp(start + offset).write(bytes.data(), std::ssize(bytes));
  });
  require(file.flush().good(), "cannot write {}: {}", in_quotes(path.string()),
          std::strerror(errno));
}

}  // namespace

std::string weights_header(const Library& library) {
  llvm::BLAKE3 hasher;
  for (const CompiledProgram& variant : library.variants)
    hasher.update(describe_use_of_weights(variant.scheduled));
  std::string header = std::string(kMagic) + llvm::toHex(hasher.final<16>(), /*LowerCase=*/true);
  header.resize(runtime::kWeightsChecksumOffset);
  return header;
}

void for_each_part_of_weights_file(const Library& library, const TakePart& take) {
  static_assert(kCacheLine % runtime::Checksum::kStripeBytes == 0);
  runtime::Checksum checksum;
  int64_t summed = 0;
  for_each_weight_block(library.first(), [&](int64_t offset, std::string_view bytes) {
    ensure(offset == summed, "a block of weights does not follow the one before it");
    take(runtime::kWeightsHeaderBytes + offset, bytes);
    const size_t whole_lines = bytes.size() - bytes.size() % kCacheLine;
    std::string last_line(bytes.substr(whole_lines));
    last_line.resize(round_up(std::ssize(last_line), kCacheLine));
    checksum.add(bytes.data(), whole_lines);
    checksum.add(last_line.data(), last_line.size());
    summed += round_up(std::ssize(bytes), kCacheLine);
  });
  const auto sum = std::bit_cast<std::array<char, sizeof(uint64_t)>>(checksum.value());
  take(0, weights_header(library).append(sum.data(), sum.size()));
}

void write_weights_file(const Library& library, const Path& path) {
  write_file(path, "");
  std::filesystem::resize_file(path, runtime::kWeightsHeaderBytes + library.first().weights_bytes);
  fill_in(path, 0, [&](const TakePart& take) { for_each_part_of_weights_file(library, take); });
}

void write_weights_object(const Library& library, const Path& path) {
  llvm::LLVMContext context;
  llvm::Module module(library.name, context);
  // Zeros cost LLVM no memory.
  llvm::Type* const bytes =
      llvm::ArrayType::get(llvm::Type::getInt8Ty(context), library.first().weights_bytes);
  auto* const weights =
      new llvm::GlobalVariable(module, bytes, true, llvm::GlobalValue::ExternalLinkage,
                               llvm::Constant::getNullValue(bytes), weights_symbol(library.name));
  weights->setVisibility(llvm::GlobalValue::HiddenVisibility);
  weights->setAlignment(llvm::Align(kCacheLine));
  const Backend backend(library.target(), Backend::Level::Baseline);
  backend.retarget(module);
  backend.write_object(module, path);
  fill_in(path, file_offset_of(mangled(weights_symbol(library.name), library.target()), path),
          [&](const TakePart& take) { for_each_weight_block(library.first(), take); });
}

}  // namespace nncc
