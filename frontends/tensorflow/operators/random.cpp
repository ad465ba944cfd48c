#include "frontends/compose/random.h"

#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

uint32_t seed_of(Node& node) {
  return static_cast<uint32_t>(node.integer("seed", 0)) * 31 +
         static_cast<uint32_t>(node.integer("seed2", 0));
}

Values as_result(Node& node, Value x) {
  return {node.builder().cast(x, node.result_type("dtype", DType::Float32))};
}

Values uniform(Node& node) {
  return {compose::uniform(node.builder(), node.shape_input(0),
                           node.result_type("dtype", DType::Float32), seed_of(node))};
}

Values uniform_integers(Node& node) {
  node.ignore("Tout");
  return {compose::uniform_integers(node.builder(), node.shape_input(0), node.input(1),
                                    node.input(2), seed_of(node))};
}

Values normal(Node& node) {
  return as_result(node, compose::normal(node.builder(), node.shape_input(0), seed_of(node)));
}

Values truncated_normal(Node& node) {
  return as_result(node,
                   compose::truncated_normal(node.builder(), node.shape_input(0), seed_of(node)));
}

Values multinomial(Node& node) {
  const Value classes =
      compose::sample_classes(node.builder(), node.input(0), node.size_input(1), seed_of(node));
  return {node.builder().cast(classes, node.result_type("output_dtype", DType::Int64))};
}

Values shuffle(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const uint32_t seed = seed_of(node);
  if (builder.rank(x) == 0) return {x};
  const Value keys = compose::uniform(builder, {builder.shape(x)[0], 1}, DType::Float64, seed);
  return {builder.add(op::Gather{0}, {x, builder.add(op::Sort{}, {keys})})};
}

constexpr Operator kRandomOperators[] = {
    {"Multinomial", "MULTINOMIAL", multinomial},
    {"RandomShuffle", "", shuffle},
    {"RandomStandardNormal", "RANDOM_STANDARD_NORMAL", normal},
    {"RandomUniform", "RANDOM_UNIFORM", uniform},
    {"RandomUniformInt", "", uniform_integers},
    {"TruncatedNormal", "", truncated_normal},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace nncc::tensorflow
