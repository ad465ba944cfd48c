#include "frontends/tensorflow/operators.h"

#include <cctype>

#include "frontends/compose/activations.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

std::map<std::string, const Operator*> index_by(std::string_view Operator::* names) {
  std::map<std::string, const Operator*> index;
  for (const auto& group : operator_groups()) {
    for (const Operator& row : group.operators) {
      for (const std::string& name : split(row.*names, " ")) index[name] = &row;
    }
  }
  index.erase("");
  return index;
}

}  // namespace

std::vector<OperatorGroup<Operator>> operator_groups() {
  return {{"Convolution and pooling", window_operators()},
          {"Products", product_operators()},
          {"Normalization", normalization_operators()},
          {"Arithmetic, logic and activations", arithmetic_operators()},
          {"Reductions", reduction_operators()},
          {"Movement", movement_operators()},
          {"Indexing", indexing_operators()},
          {"Scatters and segments", scatter_operators()},
          {"Counts, tables and losses", category_operators()},
          {"Blocks of pixels", block_operators()},
          {"Resampling", resize_operators()},
          {"Signals and complex numbers", signal_operators()},
          {"Random numbers", random_operators()},
          {"Quantization", quantization_operators()},
          {"Constants and shapes", constant_operators()},
          {"Control flow", control_operators()},
          {"Lists", list_operators()},
          {"Recurrent cells", recurrent_operators()},
          {"Recurrent layers", lite_recurrent_operators()},
          {"Searching", search_operators()}};
}

const std::map<std::string, const Operator*>& operators_of(bool is_lite) {
  static const auto full = index_by(&Operator::names);
  static const auto lite = index_by(&Operator::lite_names);
  return is_lite ? lite : full;
}

Value activate(Builder& builder, Value x, std::string name) {
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (name == "NONE") return x;
  if (name == "RELU") return builder.apply(ScalarOp::Max, x, 0);
  if (name == "RELU6") return compose::clip(builder, x, 0, 6);
  if (name == "RELU_N1_TO_1") return compose::clip(builder, x, -1, 1);
  if (name == "TANH") return builder.apply(ScalarOp::Tanh, {x});
  if (name == "SIGMOID") return builder.apply(ScalarOp::Sigmoid, {x});
  if (name == "ELU") return compose::elu(builder, x, 1);
  fail("the fused operation {} is not supported", in_quotes(name));
}

Value apply_fused_activation(Node& node, Value x) {
  return activate(node.builder(), x,
                  node.attribute<std::string>("fused_activation").value_or("NONE"));
}

Values import_unfused(Node& node) {
  return operators_of(node.is_lite()).at(node.op())->import(node);
}

Values import_node(Node& node) {
  Values results = import_unfused(node);
  if (!results.empty()) results[0] = apply_fused_activation(node, results[0]);
  return results;
}

Value add_fused_operations(Node& node, Value x) {
  using Names = std::vector<std::string>;
  Builder& builder = node.builder();
  const std::optional<Names> fused = node.attribute<Names>("fused_ops");
  if (!fused) return x;
  for (const char* name : {"epsilon", "num_args", "num_host_args"}) node.ignore(name);
  node.word("filter_format", {"HWIO"});
  const double slope = node.real("leakyrelu_alpha", 0.2);
  for (const std::string& name : *fused) {
    if (name == "BiasAdd") {
      x = builder.apply(ScalarOp::Add, {x, node.input(2)});
    } else {
      x = name == "LeakyRelu" ? compose::leaky_relu(builder, x, builder.scalar(x, slope))
                              : activate(builder, x, name);
    }
  }
  return x;
}

compose::FlatPoints read_points(Node& node, Value data, Value points) {
  Builder& builder = node.builder();
  const compose::FlatPoints flat = compose::flatten_any_points(builder, data, points);
  if (node.word("bad_indices_policy", {"DEFAULT", "ERROR", "IGNORE"}) != "IGNORE")
    compose::not_negative(builder, flat.rows, builder.shape(flat.data)[0]);
  return flat;
}

bool has_channels_first(Node& node) {
  return node.word("data_format", {"NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW"})
      .starts_with("NC");
}

}  // namespace nncc::tensorflow
