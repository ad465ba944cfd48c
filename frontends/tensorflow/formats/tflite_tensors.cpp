#include "frontends/tensorflow/formats/tflite_tensors.h"

#include <algorithm>

#include "frontends/weights.h"
#include "support/budget.h"

namespace nncc::tensorflow {
namespace {

/// By their numbers in the format.
constexpr std::string_view kTypeNames[] = {
    "float32",  "float16",  "int32",     "uint8",         "int64",      "string",
    "bool",     "int16",    "complex64", "int8",          "float64",    "complex128",
    "uint64",   "resource", "variant",   "uint32",        "uint16",     "int4",
    "bfloat16", "int2",     "uint4",     "float8_e4m3fn", "float8_e5m2"};

Ints decode_indices(lite::Indices type, const void* table) {
  if (table == nullptr) return {};
  if (type == lite::Indices_Int32Values)
    return to_ints(static_cast<const lite::Int32Values*>(table)->values());
  if (type == lite::Indices_UInt16Values)
    return to_ints(static_cast<const lite::UInt16Values*>(table)->values());
  return type == lite::Indices_UInt8Values
             ? to_ints(static_cast<const lite::UInt8Values*>(table)->values())
             : Ints();
}

void check_sparse(bool is_right) { require(is_right, "its sparse form is damaged"); }

/// One level of a sparse tensor's tree: an axis, or the position within a block on one.
struct Level {
  int64_t size = 0;
  /// In elements of the dense tensor.
  int64_t stride = 0;
  bool is_sparse = false;
  Ints segments;
  Ints indices;
};

std::vector<Level> describe_levels(const lite::Sparsity& sparsity, const Ints& sizes) {
  const Ints order = to_ints(sparsity.traversal_order());
  const Ints blocked_axes = to_ints(sparsity.block_map());
  const auto* dimensions = sparsity.dimensions();
  const int64_t count = std::ssize(sizes) + std::ssize(blocked_axes);
  check_sparse(dimensions != nullptr && dimensions->size() == count &&
               std::ranges::is_permutation(order, iota(0, count)));
  Ints extents = sizes;
  Ints strides = dense_strides(sizes);
  for (const int64_t axis : blocked_axes) {
    const int64_t block = dimensions->Get(inverse_permutation(order)[extents.size()])->dense_size();
    check_sparse(axis >= 0 && axis < std::ssize(sizes) && block > 0 && extents[axis] % block == 0);
    extents.push_back(block);
    strides.push_back(strides[axis]);
    extents[axis] /= block;
    strides[axis] *= block;
  }
  std::vector<Level> levels;
  for (const lite::SparseDimension* dimension : *dimensions) {
    const int64_t axis = order[levels.size()];
    require(dimension->layout() == lite::Layout_DENSE || dimension->layout() == lite::Layout_SPARSE,
            "its sparse form is of a kind that nncc does not know");
    levels.push_back({extents[axis], strides[axis], dimension->layout() == lite::Layout_SPARSE,
                      decode_indices(dimension->segments_type(), dimension->segments()),
                      decode_indices(dimension->indices_type(), dimension->indices())});
  }
  return levels;
}

/// Where each stored value goes in the dense tensor.
Ints positions_of_values(const std::vector<Level>& levels, int64_t value_count) {
  // Each node of the tree leads to a value, or has a segment.
  int64_t most = value_count;
  for (const Level& level : levels) most = std::max(most, std::ssize(level.segments));
  Ints positions = {0};
  for (const Level& level : levels) {
    Ints next;
    check_sparse(!level.is_sparse ||
                 (level.segments.size() > positions.size() && level.segments[0] == 0 &&
                  std::ranges::is_sorted(level.segments) &&
                  level.segments.back() <= std::ssize(level.indices)));
    for (size_t parent = 0; parent < positions.size(); ++parent) {
      const int64_t end = level.is_sparse ? level.segments[parent + 1] : level.size;
      for (int64_t i = level.is_sparse ? level.segments[parent] : 0; i < end; ++i) {
        const int64_t index = level.is_sparse ? level.indices[i] : i;
        check_sparse(index >= 0 && index < level.size && std::ssize(next) < most);
        next.push_back(positions[parent] + index * level.stride);
      }
    }
    positions = std::move(next);
  }
  return positions;
}

std::optional<Quantization> quantization_of(const lite::Tensor& tensor) {
  const lite::Quantization* stated = tensor.quantization();
  // Details take the place of the other fields.
  if (stated == nullptr || stated->details_type() != lite::Details_NONE) return std::nullopt;
  const auto* scales = stated->scale();
  // Converters leave scales of 0 on plain integers.
  if (scales == nullptr || std::ranges::all_of(*scales, [](float scale) { return scale == 0; }))
    return std::nullopt;
  Quantization quantization{{scales->begin(), scales->end()}, to_ints(stated->zero_point())};
  Ints& zeros = quantization.zero_points;
  if (zeros.size() <= 1) zeros.assign(scales->size(), zeros.empty() ? 0 : zeros[0]);
  // Some files give a bias the axis of its weights.
  if (scales->size() > 1)
    quantization.axis = to_ints(tensor.shape()).size() == 1 ? 0 : stated->axis();
  return quantization;
}

}  // namespace

std::optional<BlockLayout> block_layout_of(const lite::Tensor& tensor) {
  const lite::Quantization* stated = tensor.quantization();
  if (stated == nullptr) return std::nullopt;
  const Ints sizes = to_ints(tensor.shape());
  if (const lite::Blockwise* blockwise = stated->details_as_Blockwise()) {
    Ints block = to_ints(blockwise->block_shape());
    if (block.empty() && !sizes.empty()) {
      block.assign(sizes.size(), 1);
      block.back() = blockwise->block_size();
    }
    return BlockLayout{block, blockwise->scales(), blockwise->zero_points()};
  }
  const lite::MultiAxis* several = stated->details_as_MultiAxis();
  if (several == nullptr || several->block_size() != 0) return std::nullopt;
  const Ints axes = to_ints(several->axes());
  if (!std::ranges::is_sorted(axes)) return std::nullopt;
  Ints block = sizes;
  for (const int64_t axis : axes) block[normalize_axis(axis, std::ssize(sizes))] = 1;
  return BlockLayout{block, several->scales(), several->zero_points()};
}

std::string obstacle_of(const lite::Tensor& tensor, bool is_constant) {
  if (tensor.external_buffer() != 0) return "its data are in another file, which is not supported";
  if (!is_constant && tensor.sparsity() != nullptr) return "only a constant can be sparse";
  const lite::Quantization* stated = tensor.quantization();
  if (stated == nullptr || stated->details_type() == lite::Details_NONE) return "";
  if (!block_layout_of(tensor)) return "its kind of quantization is not supported";
  return is_constant && !tensor.is_variable() ? "" : "only a constant can have scales for blocks";
}

DeclaredTensor declare_lite_tensor(const lite::Tensor& tensor) {
  const std::string type = tensor.type() < std::size(kTypeNames)
                               ? std::string(kTypeNames[tensor.type()])
                               : fmt::format("number {}", tensor.type());
  // The signature has -1 for a size that is open, where the shape has 1.
  const Ints signature = to_ints(tensor.shape_signature());
  const std::optional<DType> dtype = dtype_named(type);
  return {flatbuffers::GetString(tensor.name()), dtype, type,
          declare_sizes(signature.empty() ? to_ints(tensor.shape()) : signature),
          dtype && is_float(*dtype) ? std::nullopt : quantization_of(tensor)};
}

Tensor initial_state(const lite::Tensor& tensor) {
  const DeclaredTensor declared = declare_lite_tensor(tensor);
  if (!declared.dtype) fail("the type {} is not supported", declared.type_name);
  const Ints sizes = to_ints(tensor.shape());
  check_limits({*declared.dtype, to_shape(sizes)});
  const int64_t zero = declared.quantization && declared.dtype == DType::Int8
                           ? declared.quantization->zero_points[0]
                           : 0;
  return fill_up({*declared.dtype, to_shape(sizes)},
                 std::string(Tensor::of_integers(*declared.dtype, {}, {&zero, 1}).bytes()));
}

Tensor decode_lite_tensor(const lite::Tensor& tensor, std::string_view data) {
  DeclaredTensor declared = declare_lite_tensor(tensor);
  // Complex numbers are held as their bits.
  if (declared.type_name == "complex64") declared.dtype = DType::UInt64;
  const Ints sizes = to_ints(tensor.shape());
  // Many tensors may name the same buffer.
  Budget::spend_on_constant(std::ssize(data));
  if (const auto narrow = narrow_integer_named(declared.type_name);
      narrow && tensor.sparsity() == nullptr) {
    check_limits({DType::Int8, to_shape(sizes)});
    return {DType::Int8, sizes, unpack_integers(data, product(sizes), *narrow)};
  }
  if (!declared.dtype) fail("the type {} is not supported", declared.type_name);
  check_limits({*declared.dtype, to_shape(sizes)});
  if (tensor.sparsity() == nullptr) return {*declared.dtype, sizes, std::string(data)};
  const int64_t width = byte_size(*declared.dtype);
  Ints positions =
      positions_of_values(describe_levels(*tensor.sparsity(), sizes), std::ssize(data) / width);
  check_sparse(std::ssize(positions) * width == std::ssize(data));
  return densify({*declared.dtype, to_shape(sizes)}, std::move(positions), std::string(data));
}

}  // namespace nncc::tensorflow
