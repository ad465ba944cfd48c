// What prepares the features of a model of ai.onnx.ml, and names its results.

#include <cmath>

#include "frontends/compose/lookup.h"
#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/scores.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Term;
using Names = std::vector<std::string>;

Term operand(OnnxNode& node) { return {&node.builder(), node.input(0)}; }

Values extract(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x =
      builder.raise_rank(node.input(0), std::max<int64_t>(builder.rank(node.input(0)), 2));
  const Value places =
      builder.reshape(node.input(1), {element_count(builder.shape(node.input(1)))});
  return {builder.gather(x, compose::not_negative(builder, places, builder.shape(x).back()),
                         builder.rank(x) - 1)};
}

Values binarize(OnnxNode& node) {
  const Term x = operand(node);
  const Term real = is_float(x.dtype()) ? x : x.cast(DType::Float64);
  return {real.of(node.real("threshold", 0)).below(real).cast(x.dtype()).value};
}

Values scale(OnnxNode& node) {
  const Term x =
      operand(node).dtype() == DType::Float64 ? operand(node) : operand(node).cast(DType::Float32);
  const auto per_feature = [&](const std::string& name, double absent) {
    const Reals values = node.attribute<Reals>(name).value_or(Reals{absent});
    return constant_like(x, {std::ssize(values)}, values);
  };
  return {((x - per_feature("offset", 0)) * per_feature("scale", 1)).cast(DType::Float32).value};
}

Values normalize(OnnxNode& node) {
  Builder& builder = node.builder();
  const Term x = features_of(node);
  const std::string norm = node.word("norm", {"MAX", "L1", "L2"});
  const Term terms = norm == "MAX" ? x : (norm == "L1" ? x.apply(Abs) : x * x);
  Term size{&builder, builder.reduce(norm == "MAX" ? Max : Add, terms.value, {1})};
  if (norm == "L2") size = size.apply(Sqrt);
  return {builder.reshape((x / size.equals(0).picks(x.of(1), size)).value,
                          builder.shape(node.input(0)))};
}

Values impute(OnnxNode& node) {
  Builder& builder = node.builder();
  const Term x = operand(node);
  const Reals reals = read_reals(node, "imputed_value_floats");
  const Ints integers = node.attribute<Ints>("imputed_value_int64s").value_or(Ints());
  const double real = node.real("replaced_value_float", 0);
  const Term integer =
      Term{&builder, builder.constant(Tensor::list({node.integer("replaced_value_int64", 0)}))}
          .cast(x.dtype());
  if (!is_float(x.dtype()))
    return {x.equals(integer)
                .picks(Term{&builder, builder.constant(Tensor::list(integers))}.cast(x.dtype()), x)
                .value};
  const Term is_missing = std::isnan(real) ? x.equals(x).apply(Not) : x.equals(real);
  return {is_missing.picks(constant_like(x, {std::ssize(reals)}, reals), x).value};
}

Values encode_one_hot(OnnxNode& node) {
  Builder& builder = node.builder();
  const Term categories{&builder,
                        builder.constant(Tensor::list(node.required<Ints>("cats_int64s")))};
  const Term is_hot = Term{&builder, compose::insert_axes(builder, node.input(0), {-1})}
                          .cast(DType::Int64)
                          .equals(categories);
  if (!node.flag("zeros", true)) {
    const int64_t rank = builder.rank(is_hot.value);
    builder.check(
        builder.reshape(
            builder.reduce(Min, builder.reduce(Max, is_hot.value, {rank - 1}), iota(0, rank)), {}),
        "a category is unknown" + builder.in_source());
  }
  return {is_hot.cast(DType::Float32).value};
}

Values vectorize(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto widths = node.required<Ints>("inputdimensions");
  Values parts = node.all_inputs();
  require(widths.size() == parts.size(), "it has {} inputs, and widths for {}", parts.size(),
          widths.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Shape shape =
        builder.shape(builder.raise_rank(parts[i], std::max<int64_t>(builder.rank(parts[i]), 2)));
    const Dim width = element_count(shape, 1, std::ssize(shape));
    parts[i] =
        builder.pad_by(builder.reshape(builder.cast(parts[i], DType::Float32), {shape[0], width}),
                       {0, 0}, {0, widths[i] - width});
  }
  return {builder.concat(parts, 1)};
}

/// A column of a table, and what stands for an entry that the table lacks.
struct Column {
  Tensor entries;
  Tensor absent;
  bool is_text = false;
};

Column column_of(OnnxNode& node, const Names& names) {
  return {node.strings(names), Tensor::list({-1}), true};
}

/// From whichever attribute starts with `prefix`.
Column read_column(OnnxNode& node, const std::string& prefix) {
  const Tensor integer = Tensor::list({node.integer("default_int64", -1)});
  const Tensor real = Tensor::scalar(DType::Float32, node.real("default_float", -0.0));
  if (const auto names = node.attribute<Names>(prefix + "strings")) return column_of(node, *names);
  if (const auto integers = node.attribute<Ints>(prefix + "int64s"))
    return {Tensor::list(*integers), integer};
  if (const auto reals = node.attribute<Reals>(prefix + "floats"))
    return {Tensor::of_reals(DType::Float32, {std::ssize(*reals)}, *reals), real};
  const auto entries = node.required<Tensor>(prefix + "tensor");
  return {entries, is_float(entries.dtype()) ? real : integer, node.result_meaning().is_text};
}

Values translate(OnnxNode& node, const Column& keys, const Column& values) {
  Builder& builder = node.builder();
  require(keys.is_text == node.meaning_of(0).is_text, "its keys are not of the type of its input");
  const std::string unknown = node.attribute<std::string>("default_string").value_or("_Unused");
  const std::optional<Tensor> given = node.attribute<Tensor>("default_tensor");
  const Tensor absent = given ? *given : (values.is_text ? node.strings({unknown}) : values.absent);
  node.result_meaning() = {.is_text = values.is_text};
  return {compose::look_up(builder, node.input(0), keys.entries, builder.constant(values.entries),
                           builder.cast(builder.constant(absent), values.entries.dtype()))};
}

/// Strings become the integers, or the integers become strings.
Values translate_either_way(OnnxNode& node, const Names& names, const Ints& numbers) {
  const Column integers{Tensor::list(numbers), Tensor::list({node.integer("default_int64", -1)})};
  const Column strings = column_of(node, names);
  return node.meaning_of(0).is_text ? translate(node, strings, integers)
                                    : translate(node, integers, strings);
}

Values encode_labels(OnnxNode& node) {
  if (const auto names = node.attribute<Names>("classes_strings"))
    return translate_either_way(node, *names, iota(0, std::ssize(*names)));
  const Column keys = read_column(node, "keys_");
  return translate(node, keys, read_column(node, "values_"));
}

Values map_categories(OnnxNode& node) {
  return translate_either_way(node, node.required<Names>("cats_strings"),
                              node.required<Ints>("cats_int64s"));
}

Values zip(OnnxNode& node) {
  Names columns = node.attribute<Names>("classlabels_strings").value_or(Names());
  for (const int64_t number : node.attribute<Ints>("classlabels_int64s").value_or(Ints()))
    columns.push_back(std::to_string(number));
  const Term scores = features_of(node);
  require(node.builder().shape(scores.value)[1] == std::ssize(columns),
          "it has {} keys, for scores of shape {}", columns.size(),
          node.builder().shape(scores.value));
  node.result_meaning().columns = std::move(columns);
  return {scores.value};
}

constexpr Operator kMlFeatureOperators[] = {
    {"ArrayFeatureExtractor", extract},
    {"Binarizer", binarize},
    {"CategoryMapper", map_categories},
    {"FeatureVectorizer", vectorize},
    {"Imputer", impute},
    {"LabelEncoder", encode_labels},
    {"Normalizer", normalize},
    {"OneHotEncoder", encode_one_hot},
    {"Scaler", scale},
    {"ZipMap", zip},
};

}  // namespace

std::span<const Operator> ml_feature_operators() { return kMlFeatureOperators; }

}  // namespace nncc::onnx_import
