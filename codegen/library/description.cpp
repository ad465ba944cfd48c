#include "codegen/library/description.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/library/names.h"

namespace nncc {
namespace {

using Constants = std::vector<llvm::Constant*>;

/// Writes the structs of runtime/description.h and runtime/interface.h, field by field.
class Tables {
 public:
  Tables(llvm::Module& module, const ScheduledProgram& scheduled, std::string name)
      : module_(module),
        context_(module.getContext()),
        word_(module.getDataLayout().getIntPtrType(context_)),
        scheduled_(scheduled),
        name_(std::move(name)) {}

  llvm::Constant* description() {
    const Target& target = scheduled_.target;
    const std::string missing_cpu =
        fmt::format("this CPU lacks instructions that the model was compiled for ({}: {})",
                    target.cpu, fmt::join(target.features, ", "));
    Constants fields = {network_info(),
                        weights(),
                        calls(),
                        word(scheduled_.calls),
                        assertions(),
                        word(std::ssize(scheduled_.assertion_addresses)),
                        word(scheduled_.arena.bytes),
                        word(scheduled_.scratch_bytes),
                        text(missing_cpu)};
    for (const uint64_t bits : target.required_cpu_bits)
      fields.push_back(word(static_cast<int64_t>(bits)));
    return llvm::ConstantStruct::getAnon(context_, fields);
  }

 private:
  llvm::Constant* word(int64_t value) const { return llvm::ConstantInt::getSigned(word_, value); }
  llvm::Constant* int32(int64_t value) const {
    return llvm::ConstantInt::getSigned(llvm::Type::getInt32Ty(context_), value);
  }

  llvm::GlobalVariable* global(llvm::Constant* value) const {
    return new llvm::GlobalVariable(module_, value->getType(), true,
                                    llvm::GlobalValue::PrivateLinkage, value);
  }
  llvm::Constant* row(const Constants& fields) const {
    return global(llvm::ConstantStruct::getAnon(context_, fields));
  }
  llvm::Constant* text(const std::string& value) const {
    return global(llvm::ConstantDataArray::getString(context_, value));
  }
  template <typename T>
  llvm::Constant* array(const std::vector<T>& values) const {
    return global(llvm::ConstantDataArray::get(context_, values));
  }

  llvm::Constant* port_infos(const std::vector<Port>& ports) const {
    Constants infos;
    for (const Port& port : ports) {
      const Quantization quantization = port.type.quantization.value_or(Quantization());
      infos.push_back(
          sized_row({text(port.name), int32(static_cast<int64_t>(port.type.dtype)),
                     int32(port.type.rank()), array(port.type.sizes()), word(port.type.bytes()),
                     int32(std::ssize(quantization.scales)), int32(quantization.axis.value_or(0)),
                     array(quantization.scales), array(quantization.zero_points)}));
    }
    return row(infos);
  }

  /// A struct whose first field is its own size.
  llvm::Constant* sized_row(Constants fields) const {
    fields.insert(fields.begin(), word(0));
    llvm::Type* const type = llvm::ConstantStruct::getTypeForElements(context_, fields);
    fields[0] = word(static_cast<int64_t>(module_.getDataLayout().getTypeAllocSize(type)));
    return row(fields);
  }

  llvm::Constant* network_info() const {
    const Program& program = scheduled_.program;
    return sized_row({text(name_), text(scheduled_.target.canonical()),
                      int32(std::ssize(program.inputs)), int32(std::ssize(program.outputs)),
                      port_infos(program.inputs), port_infos(program.outputs)});
  }

  llvm::Constant* weights() const {
    llvm::Type* const bytes =
        llvm::ArrayType::get(llvm::Type::getInt8Ty(context_), scheduled_.weights_bytes);
    llvm::GlobalVariable* const weights = global(llvm::Constant::getNullValue(bytes));
    weights->setName(kWeightsSymbol);
    weights->setLinkage(llvm::GlobalValue::InternalLinkage);
    weights->setAlignment(llvm::Align(kCacheLine));
    return weights;
  }

  llvm::Constant* kernel_function(int64_t routine, int64_t phase) const {
    auto* const function =
        llvm::cast<llvm::Function>(module_
                                       .getOrInsertFunction(kernel_symbol(name_, routine, phase),
                                                            llvm::Type::getVoidTy(context_))
                                       .getCallee());
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return function;
  }

  llvm::Constant* calls() const {
    Constants fields;
    for (const ScheduledKernel& kernel : scheduled_.kernels) {
      Constants addresses;
      for (const runtime::Address& address : kernel.addresses) {
        addresses.insert(addresses.end(), {word(address.base), word(address.offset)});
      }
      llvm::Constant* const operands = row(addresses);
      int64_t index = 0;
      for (const Phase& phase : scheduled_.routines[kernel.routine].plan.phases) {
        fields.insert(fields.end(), {kernel_function(kernel.routine, index++), operands,
                                     word(phase.tasks), word(grain_of(phase))});
      }
    }
    return row(fields);
  }

  llvm::Constant* assertions() const {
    Constants fields;
    for (size_t i = 0; i < scheduled_.assertion_addresses.size(); ++i) {
      const runtime::Address& address = scheduled_.assertion_addresses[i];
      fields.insert(fields.end(), {word(address.base), word(address.offset),
                                   text(scheduled_.program.assertions[i].message)});
    }
    return row(fields);
  }

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  llvm::IntegerType* word_;
  const ScheduledProgram& scheduled_;
  std::string name_;
};

/// `run(context, inputs..., outputs...)` gathers its pointers into an array for the runtime.
void add_run_function(llvm::Module& module, const std::string& name, unsigned ports) {
  llvm::IRBuilder<> builder(module.getContext());
  const auto declare = [&](const std::string& symbol, unsigned pointers) {
    const std::vector<llvm::Type*> parameters(pointers, builder.getPtrTy());
    llvm::Function* const function =
        llvm::Function::Create(llvm::FunctionType::get(builder.getInt32Ty(), parameters, false),
                               llvm::GlobalValue::ExternalLinkage, symbol, module);
    function->setDoesNotThrow();
    return function;
  };
  llvm::Function* const private_run = declare(name + "_private_run", 2);
  private_run->setVisibility(llvm::GlobalValue::HiddenVisibility);
  llvm::Function* const run = declare(name + "_run", 1 + ports);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", run));
  llvm::Value* const array = builder.CreateAlloca(builder.getPtrTy(), builder.getInt32(ports));
  for (unsigned port = 0; port < ports; ++port) {
    builder.CreateStore(run->getArg(1 + port),
                        builder.CreateConstGEP1_32(builder.getPtrTy(), array, port));
  }
  builder.CreateRet(builder.CreateCall(private_run, {run->getArg(0), array}));
}

}  // namespace

void add_description(llvm::Module& module, const ScheduledProgram& scheduled,
                     const std::string& name) {
  add_run_function(module, name,
                   scheduled.program.inputs.size() + scheduled.program.outputs.size());
  llvm::Constant* const description = Tables(module, scheduled, name).description();
  ensure(description->getNumOperands() == sizeof(runtime::Description) / sizeof(intptr_t),
         "the description does not have the size that the runtime expects");
  auto* const global = new llvm::GlobalVariable(module, description->getType(), true,
                                                llvm::GlobalValue::ExternalLinkage, description,
                                                name + "_private_description");
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

}  // namespace nncc
