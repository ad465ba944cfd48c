// Counts, tables and losses of classes.

#include "frontends/compose/lookup.h"
#include "frontends/compose/scatter.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using compose::Term;

/// A matrix has counts for each row, unless `kIsFlat`. Values beyond the size are left out.
template <bool kIsFlat>
Values count_bins(Node& node) {
  Builder& builder = node.builder();
  const Shape shape = builder.shape(node.input(0));
  const Dim size = node.size_input(1);
  const bool has_rows = !kIsFlat && shape.size() == 2;
  require(kIsFlat || shape.size() <= 2, "expected a vector or a matrix, and got shape {}", shape);
  const Dim rows = has_rows ? shape[0] : Dim(1);
  const Shape matrix = {rows, has_rows ? shape[1] : element_count(shape)};
  const Term values{&builder,
                    compose::not_negative(builder, builder.reshape(node.input(0), matrix), size)};
  const Term row{&builder, compose::positions(builder, rows, 0, 2)};
  const Term bins = values.below(values.of(size))
                        .picks(row * row.of(size) + values.cast(DType::Int32), row.of(-1));
  const Value weights = node.input(2);
  const bool is_binary = node.flag("binary_output");
  const Value added = is_binary || builder.type(weights).is_empty()
                          ? builder.broadcast(builder.scalar(weights, 1), matrix)
                          : builder.reshape(builder.expect(weights, shape), matrix);
  const Value counts = compose::scatter_rows(
      builder, builder.broadcast(builder.scalar(weights, 0), {rows * size}), bins.value, added,
      is_binary ? compose::Update::Replace : compose::Update::Add);
  return {has_rows ? builder.reshape(counts, {rows, size}) : counts};
}

/// The reader has given it the keys and values that it starts with. They are held as int64 [2,
/// entries], floats by their bits.
Values table(Node& node) {
  Builder& builder = node.builder();
  for (const char* name :
       {"container", "key_dtype", "shared_name", "use_node_name_sharing", "value_dtype"})
    node.ignore(name);
  require(node.optional_input(0).has_value(),
          "the file does not have its entries, as with a table that is read from a text file");
  Values rows;
  for (const Value part : node.all_inputs()) {
    const Value bits =
        is_float(builder.dtype(part))
            ? builder.add(op::BitCast{DType::Int64}, {builder.cast(part, DType::Float64)})
            : builder.cast(part, DType::Int64);
    rows.push_back(builder.reshape(bits, {1, element_count(builder.shape(part))}));
  }
  return {builder.concat(rows, 0)};
}

Value row_of_table(Node& node, int64_t row) {
  Builder& builder = node.builder();
  const Shape shape = builder.shape(node.input(0));
  require(shape.size() == 2 && shape[0] == 2, "its first input is no table");
  return builder.reshape(builder.slice(node.input(0), 0, row, 1), {shape[1]});
}

Values find(Node& node) {
  Builder& builder = node.builder();
  for (const char* name : {"Tin", "Tout"}) node.ignore(name);
  const std::optional<Tensor> keys = builder.constant_value(row_of_table(node, 0));
  if (!keys) fail("the keys of its table are not constant");
  const DType dtype = builder.dtype(node.input(2));
  const Value bits = row_of_table(node, 1);
  const Value values = builder.cast(
      is_float(dtype) ? builder.add(op::BitCast{DType::Float64}, {bits}) : bits, dtype);
  return {compose::look_up(builder, builder.cast(node.input(1), DType::Int64), *keys, values,
                           node.input(2))};
}

Values table_size(Node& node) {
  return {
      node.builder().integers(DType::Int64, {}, {node.builder().shape(row_of_table(node, 0))[0]})};
}

/// The loss of each row, and its gradient.
template <bool kIsSparse>
Values cross_entropy(Node& node) {
  Builder& builder = node.builder();
  const Term logits{&builder, node.input(0)};
  const Shape shape = builder.shape(logits.value);
  require(shape.size() == 2, "expected [batch, classes], and got shape {}", shape);
  const Term shifted = logits - Term{&builder, builder.reduce(Max, logits.value, {1})};
  const Term total{&builder, builder.reduce(Add, shifted.apply(Exp).value, {1})};
  Term labels{&builder, node.input(1)};
  Term losses = total.apply(Log) - shifted;
  if (kIsSparse) {
    node.ignore("Tlabels");
    const Value classes =
        compose::checked_indices(builder, node.indices_input(1, shape[1]), shape[1]);
    labels = Term{&builder, compose::insert_axes(builder, classes, {1})}.equals(
        {&builder, compose::positions(builder, shape[1], 1, 2)});
  }
  losses = kIsSparse ? labels.picks(losses, losses.of(0)) : labels * losses;
  return {compose::drop_axes(builder, builder.reduce(Add, losses.value, {1}), {1}),
          (shifted.apply(Exp) / total - labels.cast(logits.dtype())).value};
}

constexpr Operator kCategoryOperators[] = {
    {"Bincount", "", count_bins<true>},
    {"DenseBincount", "", count_bins<false>},
    {"HashTableV2", "", table},
    {"LookupTableFindV2", "", find},
    {"LookupTableSizeV2", "", table_size},
    {"SoftmaxCrossEntropyWithLogits", "", cross_entropy<false>},
    {"SparseSoftmaxCrossEntropyWithLogits", "", cross_entropy<true>},
};

}  // namespace

std::span<const Operator> category_operators() { return kCategoryOperators; }

}  // namespace nncc::tensorflow
