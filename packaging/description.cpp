#include "packaging/description.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/instructions.h"
#include "packaging/names.h"
#include "packaging/weights.h"

namespace nncc {
namespace {

using Constants = std::vector<llvm::Constant*>;

/// With every shape that it can have between two runs.
Port room_of(const State& state) {
  Port port{state.input.name, state.input.type};
  for (size_t axis = 0; axis < state.room.size(); ++axis) {
    Dim& size = port.type.shape[axis];
    if (!size.is_constant()) size = Formula::of({"size", size.lowest(), state.room[axis]});
  }
  return port;
}

/// Writes the structs of runtime/description.h and runtime/interface.h, field by field.
class Tables {
 public:
  Tables(llvm::Module& module, const Library& library)
      : module_(module),
        context_(module.getContext()),
        word_(module.getDataLayout().getIntPtrType(context_)),
        library_(library) {}

  llvm::Constant* description() {
    const Target least = library_.variants.back().scheduled.required_target();
    const std::string missing_cpu =
        fmt::format("this CPU lacks instructions that the model was compiled for ({}: {})",
                    least.cpu, fmt::join(least.features, ", "));
    const bool is_external = library_.has_external_weights();
    const auto [bases, sizes] = library_.table_lengths();
    std::vector<Port> states;
    for (const State& state : library_.first().program.states) states.push_back(room_of(state));
    const auto random = std::ranges::find(states, op::Random::kState, &Port::name);
    return llvm::ConstantStruct::getAnon(
        context_,
        {network_info(), is_external ? text(weights_header(library_)) : embedded_weights(),
         word(is_external ? runtime::kWeightsHeaderBytes + library_.first().weights_bytes : 0),
         variants(), word(std::ssize(library_.variants)), word(bases), word(sizes),
         word(library_.arena_bytes()), word(library_.scratch_bytes()), text(missing_cpu),
         port_infos(states), word(std::ssize(states)),
         word(random != states.end() ? random - states.begin() : -1), frames()});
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
      const Quantization quantization = port.quantization.value_or(Quantization());
      llvm::Constant* const shape = array(highest_sizes(port.type.shape));
      infos.push_back(sized_row(
          {text(port.name), int32(static_cast<int64_t>(port.type.dtype)), int32(port.type.rank()),
           shape, word(product(highest_sizes(port.type.shape)) * byte_size(port.type.dtype)),
           int32(std::ssize(quantization.scales)), int32(quantization.axis.value_or(0)),
           array(quantization.scales), array(quantization.zero_points),
           port.pixel_format ? text(std::string(name_of(*port.pixel_format))) : word(0),
           port.type.is_fixed() ? shape : array(lowest_sizes(port.type.shape))}));
    }
    return row(infos);
  }

  llvm::Constant* frames() const {
    Constants frames;
    for (const Port& port : library_.first().program.inputs) {
      if (!port.conversion) {
        frames.push_back(word(0));
        continue;
      }
      const op::Framing& framing = port.conversion->framing;
      const Ints size = port.conversion->size.empty() ? Ints{0, 0} : port.conversion->size;
      frames.push_back(row({word(static_cast<int64_t>(framing.fit)), word(framing.turns),
                            word(size[0]), word(size[1])}));
    }
    return row(frames);
  }

  /// A struct whose first field is its own size.
  llvm::Constant* sized_row(Constants fields) const {
    fields.insert(fields.begin(), word(0));
    llvm::Type* const type = llvm::ConstantStruct::getTypeForElements(context_, fields);
    fields[0] = word(static_cast<int64_t>(module_.getDataLayout().getTypeAllocSize(type)));
    return row(fields);
  }

  llvm::Constant* network_info() const {
    const Program& program = library_.first().program;
    return sized_row({text(library_.name), text(library_.describe_target()),
                      int32(std::ssize(program.inputs)), int32(std::ssize(program.outputs)),
                      port_infos(program.inputs), port_infos(program.outputs)});
  }

  llvm::Constant* embedded_weights() const {
    auto* const weights = new llvm::GlobalVariable(module_, llvm::Type::getInt8Ty(context_), true,
                                                   llvm::GlobalValue::ExternalLinkage, nullptr,
                                                   weights_symbol(library_.name));
    weights->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return weights;
  }

  llvm::Constant* variants() const {
    Constants fields;
    int64_t routines = 0;
    for (const CompiledProgram& variant : library_.variants) {
      const ScheduledProgram& scheduled = variant.scheduled;
      const Target target = scheduled.required_target();
      const Instructions instructions = make_instructions(scheduled);
      Constants state_offsets;
      for (const auto& [start, initial] : scheduled.states)
        state_offsets.push_back(word(start.offset));
      fields.insert(
          fields.end(),
          {text(target.title()), calls(scheduled, instructions, routines), word(scheduled.calls),
           instruction_table(instructions), word(instructions.end_of_reset),
           word(instructions.end_of_sizing), word(std::ssize(instructions.list)),
           row(state_offsets), word(target.is_for_in_order_cores() ? 1 : 0)});
      for (const uint64_t bits : target.required_cpu_bits)
        fields.push_back(word(static_cast<int64_t>(bits)));
      routines += std::ssize(scheduled.routines);
    }
    ensure(fields.size() == library_.variants.size() * sizeof(runtime::Variant) / sizeof(intptr_t),
           "a variant does not have the size that the runtime expects");
    return row(fields);
  }

  llvm::Constant* kernel_function(int64_t routine, int64_t phase) const {
    auto* const function = llvm::cast<llvm::Function>(
        module_
            .getOrInsertFunction(kernel_symbol(library_.name, routine, phase),
                                 llvm::Type::getVoidTy(context_))
            .getCallee());
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return function;
  }

  llvm::Constant* calls(const ScheduledProgram& scheduled, const Instructions& instructions,
                        int64_t first_routine) const {
    Constants fields;
    for (const ScheduledKernel& kernel : scheduled.kernels) {
      Constants addresses;
      for (const runtime::Address& address :
           instructions.operands[&kernel - scheduled.kernels.data()]) {
        addresses.insert(addresses.end(), {word(address.base), word(address.offset)});
      }
      llvm::Constant* const operands = row(addresses);
      int64_t index = 0;
      for (const Phase& phase : scheduled.routines[kernel.routine].plan.phases) {
        fields.insert(fields.end(),
                      {kernel_function(first_routine + kernel.routine, index++), operands,
                       word(phase.tasks.highest()), word(grain_of(phase, phase.tasks.highest()))});
      }
    }
    return row(fields);
  }

  llvm::Constant* instruction_table(const Instructions& instructions) const {
    Constants fields;
    for (const auto& [opcode, target, left, right, message] : instructions.list) {
      fields.insert(fields.end(), {word(opcode), word(target), word(left), word(right),
                                   message.empty() ? word(0) : text(message)});
    }
    return row(fields);
  }

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  llvm::IntegerType* word_;
  const Library& library_;
};

/// `run(context, inputs..., outputs...)` gathers its pointers into one array for the runtime, and
/// the bytes of a row, which follow the pointer to an image, into another.
void add_run_function(llvm::Module& module, const Library& library) {
  const Program& program = library.first().program;
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type* const pointer = builder.getPtrTy();
  llvm::Type* const word = builder.getIntPtrTy(module.getDataLayout());
  const auto declare = [&](std::string_view suffix, llvm::ArrayRef<llvm::Type*> parameters) {
    llvm::Function* const function = llvm::Function::Create(
        llvm::FunctionType::get(builder.getInt32Ty(), parameters, false),
        llvm::GlobalValue::ExternalLinkage, fmt::format("{}_{}", library.name, suffix), module);
    function->setDoesNotThrow();
    return function;
  };
  std::vector<Port> ports = program.inputs;
  ports.insert(ports.end(), program.outputs.begin(), program.outputs.end());
  std::vector<llvm::Type*> parameters = {pointer};
  for (const Port& port : ports) {
    parameters.push_back(pointer);
    if (port.pixel_format) parameters.push_back(word);
  }
  llvm::Function* const private_run = declare("private_run", {pointer, pointer, pointer});
  private_run->setVisibility(llvm::GlobalValue::HiddenVisibility);
  llvm::Function* const run = declare("run", parameters);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", run));
  llvm::Value* const pointers = builder.CreateAlloca(pointer, builder.getInt32(ports.size()));
  llvm::Value* const row_bytes = builder.CreateAlloca(word, builder.getInt32(ports.size()));
  unsigned argument = 1;
  for (unsigned port = 0; port < ports.size(); ++port) {
    builder.CreateStore(run->getArg(argument++),
                        builder.CreateConstGEP1_32(pointer, pointers, port));
    llvm::Value* stride = llvm::ConstantInt::get(word, 0);
    if (ports[port].pixel_format) stride = run->getArg(argument++);
    builder.CreateStore(stride, builder.CreateConstGEP1_32(word, row_bytes, port));
  }
  builder.CreateRet(builder.CreateCall(private_run, {run->getArg(0), pointers, row_bytes}));
}

}  // namespace

void add_description(llvm::Module& module, const Library& library) {
  if (library.takes_pointers()) add_run_function(module, library);
  llvm::Constant* const description = Tables(module, library).description();
  ensure(description->getNumOperands() == sizeof(runtime::Description) / sizeof(intptr_t),
         "the description does not have the size that the runtime expects");
  auto* const global = new llvm::GlobalVariable(module, description->getType(), true,
                                                llvm::GlobalValue::ExternalLinkage, description,
                                                library.name + "_private_description");
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

}  // namespace nncc
