#include "frontends/tensorflow/formats/tflite_generated.h"
#include "tests/fuzz/fuzz.h"

namespace nncc::fuzz {
namespace {

namespace lite = tensorflow::lite;

template <typename T, typename Make>
void change_list(std::vector<T>& list, Dice& dice, const Make& make) {
  if (list.empty() || dice.one_in(5)) return list.push_back(static_cast<T>(make()));
  if (dice.one_in(5)) return list.pop_back();
  dice.pick(list) = static_cast<T>(make());
}

void change_quantization(lite::TensorT& tensor, Dice& dice) {
  if (tensor.quantization && dice.one_in(8)) return tensor.quantization.reset();
  if (!tensor.quantization) tensor.quantization = std::make_unique<lite::QuantizationT>();
  if (dice.one_in(2))
    return change_list(tensor.quantization->scale, dice, [&] { return dice.real(); });
  change_list(tensor.quantization->zero_point, dice, [&] { return dice.integer(0); });
}

void change_tensor(lite::ModelT& model, lite::TensorT& tensor, Dice& dice) {
  constexpr size_t kTypes = 20;
  const auto size = [&] { return dice.integer(1); };
  switch (dice.below(6)) {
    case 0:
      return change_quantization(tensor, dice);
    case 1:
      tensor.type = dice.below(kTypes);
      return;
    case 2:
      tensor.buffer = dice.below(model.buffers.size() + 1);
      return;
    case 3:
      if (tensor.buffer < model.buffers.size()) {
        std::vector<uint8_t>& data = model.buffers[tensor.buffer]->data;
        std::string bytes(data.begin(), data.end());
        dice.change_element(bytes);
        data.assign(bytes.begin(), bytes.end());
      }
      return;
    default:
      if (dice.one_in(2)) tensor.shape_signature.clear();
      return change_list(dice.one_in(8) ? tensor.shape_signature : tensor.shape, dice, size);
  }
}

void change_operator(lite::ModelT& model, lite::SubgraphT& graph, Dice& dice) {
  lite::OperatorT& op = *dice.pick(graph.operators);
  const auto tensor = [&] { return dice.below(graph.tensors.size() + 1) - 1; };
  switch (dice.below(6)) {
    case 0:
      op.code = model.codes.size();
      model.codes.push_back(std::make_unique<lite::OperatorCodeT>());
      model.codes.back()->builtin = dice.pick(lite::EnumValuesBuiltin());
      if (dice.one_in(2)) op.options.Reset();
      return;
    case 1:
      return change_list(op.outputs, dice, tensor);
    case 2:
      return change_list(dice.one_in(2) ? graph.inputs : graph.outputs, dice, tensor);
    case 3:
      return std::swap(dice.pick(graph.operators), graph.operators.back());
    default:
      return change_list(op.inputs, dice, tensor);
  }
}

}  // namespace

bool mutate_tflite(std::string& content, Dice& dice) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(content.data()), content.size());
  if (!lite::VerifyModelBuffer(verifier)) return false;
  // This reaches the options of operators, which are all written out below.
  if (dice.one_in(3)) {
    dice.change_element(content);
    return true;
  }
  const std::unique_ptr<lite::ModelT> model = lite::UnPackModel(content.data());
  if (model->subgraphs.empty()) return false;
  lite::SubgraphT& graph = *dice.pick(model->subgraphs);
  if (graph.tensors.empty() || graph.operators.empty()) return false;
  if (dice.one_in(3)) {
    change_operator(*model, graph, dice);
  } else {
    change_tensor(*model, *dice.pick(graph.tensors), dice);
  }
  // One of a kind that the schema lacks has nothing to write.
  for (const auto& some : model->subgraphs) {
    for (const auto& op : some->operators) {
      if (op->options.value == nullptr) op->options.Reset();
    }
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);
  builder.Finish(lite::Model::Pack(builder, model.get()), "TFL3");
  content.assign(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  return true;
}

}  // namespace nncc::fuzz
