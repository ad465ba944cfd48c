// A list is one tensor, with a row for each element. Until something is written to it, only its
// length is known, and it is that many bools. A TensorArray's flow is such a list, and its handle
// says whether it may grow.
#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

Value zeros(Builder& builder, DType dtype, const Shape& shape) {
  return builder.broadcast(builder.constant(Tensor::scalar(dtype, 0)), shape);
}

Dim length_of(Builder& builder, Value list) {
  return builder.shape(list)[normalize_axis(0, builder.rank(list))];
}

bool is_blank(Builder& builder, Value list) {
  return builder.dtype(list) == DType::Bool && builder.rank(list) == 1;
}

/// Of elements of `shape`, unless that has a -1.
Value new_list(Node& node, const Dim& length, const std::optional<Formulas>& shape, DType dtype) {
  const bool is_known =
      shape && std::ranges::all_of(*shape, [](const Formula& size) { return size.lowest() >= 0; });
  if (!is_known) return zeros(node.builder(), DType::Bool, {length});
  Shape all(shape->begin(), shape->end());
  all.insert(all.begin(), length);
  return zeros(node.builder(), dtype, all);
}

/// A scalar stands for an unknown rank.
std::optional<Formulas> element_shape(Node& node, size_t input) {
  const Value shape = node.input(input);
  return node.builder().rank(shape) == 1 ? node.builder().known_integers(shape) : std::nullopt;
}

/// A list that is read before it is written holds zeros.
Value readable(Node& node, Value list, const std::optional<Formulas>& shape,
               std::string_view type) {
  Builder& builder = node.builder();
  const DType dtype = node.result_type(type, builder.dtype(list));
  if (is_blank(builder, list) && dtype != DType::Bool)
    list = new_list(node, length_of(builder, list), shape, dtype);
  require(builder.dtype(list) == dtype, "it reads a list of {} whose elements have no known shape",
          name_of(dtype));
  return list;
}

Value with_length(Builder& builder, Value list, const Dim& length) {
  Formulas after(builder.rank(list));
  after.at(0) = length - length_of(builder, list);
  Shape shape = builder.shape(list);
  shape[0] = length;
  return builder.expect(builder.pad_by(list, Formulas(after.size()), after), shape);
}

Value set_item(Node& node, Value list, Value index, Value item, bool grows) {
  Builder& builder = node.builder();
  list = blank_list_like(builder, list, builder.type(compose::insert_axes(builder, item, {0})));
  if (grows) {
    const std::optional<Formulas> place = compose::sizes_in(builder, builder.reshape(index, {}));
    if (!place) throw node.unbounded(1);
    list = with_length(builder, list, max(length_of(builder, list), place->front() + 1));
  }
  return compose::with_row(builder, list, index, item);
}

/// The elements are usually all of them, in order.
bool is_whole_range(Builder& builder, Value indices, const Dim& length) {
  if (builder.shape(indices) != Shape{length}) return false;
  const nncc::Node producer = builder.node(indices);
  const bool is_start = producer.as<op::Slice>() != nullptr &&
                        producer.as<op::Slice>()->starts == Formulas{0} &&
                        producer.as<op::Slice>()->steps == Ints{1};
  const std::optional<Tensor> known =
      builder.constant_value(is_start ? producer.inputs[0] : indices);
  return known && known->integers() == iota(0, known->count());
}

Value set_items(Builder& builder, Value list, Value indices, Value items) {
  const Dim length = length_of(builder, list);
  if (is_whole_range(builder, indices, length) && length_of(builder, items) == length) return items;
  compose::not_negative(builder, indices, length);
  return compose::scatter_rows(builder, blank_list_like(builder, list, builder.type(items)),
                               compose::checked_indices(builder, indices, length), items,
                               compose::Update::Replace);
}

Value get_items(Builder& builder, Value list, Value indices) {
  const Dim length = length_of(builder, list);
  return is_whole_range(builder, indices, length)
             ? list
             : builder.gather(list, compose::not_negative(builder, indices, length), 0);
}

Values length(Builder& builder, Value list) {
  return {builder.integers(DType::Int32, {}, {length_of(builder, list)})};
}

Values new_array(Node& node) {
  for (const char* name :
       {"clear_after_read", "element_shape", "identical_element_shapes", "tensor_array_name"})
    node.ignore(name);
  const Tensor grows = Tensor::scalar(DType::Bool, node.flag("dynamic_size") ? 1 : 0);
  return {node.builder().constant(grows), zeros(node.builder(), DType::Bool, {node.size_input(0)})};
}

Values array_write(Node& node) {
  return {set_item(node, node.input(3), node.input(1), node.input(2), node.int_input(0) != 0)};
}

Values array_scatter(Node& node) {
  Builder& builder = node.builder();
  Value list = node.input(3);
  if (node.int_input(0) != 0)
    list = with_length(builder, list,
                       max(length_of(builder, list), length_of(builder, node.input(2))));
  return {set_items(builder, list, node.input(1), node.input(2))};
}

Values array_read(Node& node) {
  node.ignore("element_shape");
  return {get_items(node.builder(), readable(node, node.input(2), std::nullopt, "dtype"),
                    node.input(1))};
}

Values array_size(Node& node) { return length(node.builder(), node.input(1)); }

Values reserve(Node& node) {
  return {new_list(node, node.size_input(1), element_shape(node, 0),
                   node.result_type("element_dtype", {}))};
}

Values empty_list(Node& node) {
  return {new_list(node, 0, element_shape(node, 0), node.result_type("element_dtype", {}))};
}

Values from_tensor(Node& node) {
  node.ignore("element_dtype");
  return {node.input(0)};
}

Values stack(Node& node) {
  node.ignore("num_elements");
  return {readable(node, node.input(0), element_shape(node, 1), "element_dtype")};
}

Values list_get(Node& node) {
  const Value list = readable(node, node.input(0), element_shape(node, 2), "element_dtype");
  return {get_items(node.builder(), list, node.input(1))};
}

Values list_set(Node& node) {
  node.ignore("element_dtype");
  return {set_item(node, node.input(0), node.input(1), node.input(2),
                   node.flag("resize_if_index_out_of_bounds"))};
}

Values list_scatter(Node& node) {
  node.ignore("element_dtype");
  return {set_items(node.builder(), node.input(0), node.input(2), node.input(1))};
}

Values list_length(Node& node) { return length(node.builder(), node.input(0)); }

Values list_resize(Node& node) {
  return {with_length(node.builder(), node.input(0), node.size_input(1))};
}

Values push_back(Node& node) {
  Builder& builder = node.builder();
  node.ignore("element_dtype");
  const Value row = compose::insert_axes(builder, node.input(1), {0});
  return {builder.concat({blank_list_like(builder, node.input(0), builder.type(row)), row}, 0)};
}

Values pop_back(Node& node) {
  Builder& builder = node.builder();
  const Value list = stack(node)[0];
  return {compose::slice_between(builder, list, 0, 0, -1, 1),
          builder.gather(list, builder.constant(Tensor::scalar(DType::Int32, -1)), 0)};
}

constexpr Operator kListOperators[] = {
    {"EmptyTensorList", "", empty_list},
    {"TensorArrayGatherV3 TensorArrayReadV3", "", array_read},
    {"TensorArrayScatterV3", "", array_scatter},
    {"TensorArraySizeV3", "", array_size},
    {"TensorArrayV3", "", new_array},
    {"TensorArrayWriteV3", "", array_write},
    {"TensorListFromTensor", "", from_tensor},
    {"TensorListGather TensorListGetItem", "", list_get},
    {"TensorListLength", "", list_length},
    {"TensorListPopBack", "", pop_back},
    {"TensorListPushBack", "", push_back},
    {"TensorListReserve", "", reserve},
    {"TensorListResize", "", list_resize},
    {"TensorListScatterIntoExistingList", "", list_scatter},
    {"TensorListSetItem", "", list_set},
    {"TensorListStack", "", stack},
};

}  // namespace

std::span<const Operator> list_operators() { return kListOperators; }

Value blank_list_like(Builder& builder, Value blank, const TensorType& written) {
  if (!is_blank(builder, blank) || written.shape.empty()) return blank;
  Shape shape = written.shape;
  shape[0] = length_of(builder, blank);
  return shape.size() == 1 && written.dtype == DType::Bool ? blank
                                                           : zeros(builder, written.dtype, shape);
}

}  // namespace nncc::tensorflow
