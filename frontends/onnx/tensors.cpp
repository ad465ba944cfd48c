#include "frontends/onnx/tensors.h"

#include <bit>
#include <set>

#include "frontends/messages.h"
#include "frontends/onnx/onnx-ml.pb.h"
#include "frontends/weights.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc::onnx_import {
namespace {

using Proto = onnx::TensorProto;
static_assert(std::endian::native == std::endian::little, "ONNX stores tensors as little-endian");

std::optional<DType> find_dtype(int64_t data_type) {
  static const std::map<int64_t, DType> kTypes = {
      {Proto::BOOL, DType::Bool},         {Proto::INT8, DType::Int8},
      {Proto::INT16, DType::Int16},       {Proto::INT32, DType::Int32},
      {Proto::INT64, DType::Int64},       {Proto::UINT8, DType::UInt8},
      {Proto::UINT16, DType::UInt16},     {Proto::UINT32, DType::UInt32},
      {Proto::UINT64, DType::UInt64},     {Proto::FLOAT16, DType::Float16},
      {Proto::BFLOAT16, DType::BFloat16}, {Proto::FLOAT, DType::Float32},
      {Proto::DOUBLE, DType::Float64},    {Proto::INT4, DType::Int8},
      {Proto::UINT4, DType::UInt8},       {Proto::INT2, DType::Int8},
      {Proto::UINT2, DType::UInt8}};
  // This is how they are stored, and passed.
  if (Meaning::of_type(data_type).small_float) return DType::UInt8;
  const auto found = kTypes.find(data_type);
  return found != kTypes.end() ? std::optional(found->second) : std::nullopt;
}

std::string type_name(int64_t data_type) {
  if (const std::optional<DType> dtype = find_dtype(data_type)) return std::string(name_of(*dtype));
  const int code = static_cast<int>(data_type);
  return Proto::DataType_IsValid(code) ? Proto::DataType_Name(static_cast<Proto::DataType>(code))
                                       : fmt::format("number {}", data_type);
}

template <typename Field>
std::string bytes_of(const Field& field) {
  return {reinterpret_cast<const char*>(field.data()), field.size() * sizeof(field[0])};
}

std::string typed_data(const Proto& proto, DType dtype) {
  if (dtype == DType::Float32) return bytes_of(proto.float_data());
  if (dtype == DType::Float64) return bytes_of(proto.double_data());
  // Narrower types, the bits of 16-bit floats included, are in the low bytes of a wider field.
  Ints values(proto.int32_data().begin(), proto.int32_data().end());
  values.insert(values.end(), proto.int64_data().begin(), proto.int64_data().end());
  values.insert(values.end(), proto.uint64_data().begin(), proto.uint64_data().end());
  return std::string(
      Tensor::of_integers(is_float(dtype) ? DType::UInt16 : dtype, {std::ssize(values)}, values)
          .bytes());
}

std::string external_data(const Proto& proto, const Path& folder, int64_t expected_bytes) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : proto.external_data()) {
    // ONNX Runtime may keep a second copy of a weight, in its own layout.
    static const std::set<std::string> kKeys = {"basepath", "checksum", "length", "location",
                                                "offset"};
    require(kKeys.contains(entry.key()) || entry.key().starts_with("prepacked"),
            "its external data has the key {}, which nncc does not know", in_quotes(entry.key()));
    entries[entry.key()] = entry.value();
  }
  const auto number = [&](const std::string& key, int64_t absent) {
    const std::optional<int64_t> value =
        entries.contains(key) ? parse_integer(entries[key]) : absent;
    if (!value)
      fail("the {} of its external data is {}, which is no number", key, in_quotes(entries[key]));
    return *value;
  };
  // The check is on the path as written: symbolic links are the user's own, as in a download cache.
  const std::string& location = entries["location"];
  const Path relative = Path(location).lexically_normal();
  require(!location.empty() && location.find('\0') == std::string::npos,
          "its external data has no valid location");
  require(relative.is_relative() && *relative.begin() != "..",
          "its external data is at {}, which is outside the model's folder", in_quotes(location));
  require(number("length", expected_bytes) == expected_bytes,
          "its external data has a length of {}, and it needs {}", number("length", 0),
          expected_bytes);
  try {
    return read_weights(folder / relative, number("offset", 0), expected_bytes);
  } catch (const UserError& error) {
    if (!error.hint().empty()) throw;
    throw UserError(error.what(), "keep the model's complete external data files beside it");
  }
}

}  // namespace

DType decode_dtype(int64_t data_type) {
  const std::optional<DType> dtype = find_dtype(data_type);
  if (!dtype) fail("the element type {} is not supported", type_name(data_type));
  return *dtype;
}

Tensor take_tensor(Proto& proto, const Path& folder) {
  const Ints sizes(proto.dims().begin(), proto.dims().end());
  const TensorType type{decode_dtype(proto.data_type()), to_shape(sizes)};
  check_limits(type);
  check_fields_are_known(proto, "a tensor");
  require(!proto.has_segment() ||
              (proto.segment().begin() == 0 && proto.segment().end() == product(sizes)),
          "a tensor that is stored in segments is not supported");
  const Meaning meaning = Meaning::of_type(proto.data_type());
  std::optional<NarrowInteger> narrow = meaning.narrow;
  if (meaning.small_float && meaning.small_float->bits() < 8)
    narrow = {meaning.small_float->bits(), 0};
  std::string bytes;
  if (proto.data_location() == Proto::EXTERNAL) {
    bytes = external_data(proto, folder,
                          narrow ? ceil_div(type.bytes() * narrow->bits, 8) : type.bytes());
  } else {
    bytes = proto.raw_data().empty() ? typed_data(proto, type.dtype)
                                     : std::move(*proto.mutable_raw_data());
  }
  Tensor stored(type.dtype, sizes,
                narrow ? unpack_integers(bytes, product(sizes), *narrow) : std::move(bytes));
  if (!meaning.small_float) return stored;
  Budget::spend_on_constant(stored.count() * byte_size(DType::Float32));
  const std::vector<float> table = meaning.small_float->values();
  std::vector<float> values;
  for (const uint8_t code : stored.elements<uint8_t>()) values.push_back(table[code]);
  return Tensor::of_floats(sizes, values);
}

Tensor take_tensor(Proto& proto, const Path& folder, Labels& labels) {
  if (proto.data_type() != Proto::STRING) return take_tensor(proto, folder);
  const Ints sizes(proto.dims().begin(), proto.dims().end());
  check_limits({DType::Int64, to_shape(sizes)});
  return labels.numbers_of({proto.string_data().begin(), proto.string_data().end()}, sizes);
}

Tensor take_tensor(onnx::SparseTensorProto& proto, const Path& folder) {
  check_fields_are_known(proto, "a sparse tensor");
  const Tensor values = take_tensor(*proto.mutable_values(), folder);
  const Tensor indices = take_tensor(*proto.mutable_indices(), folder);
  const Ints sizes(proto.dims().begin(), proto.dims().end());
  const TensorType type{values.dtype(), to_shape(sizes)};
  check_limits(type);
  // Indices are either flat, or one row of coordinates per value.
  const Ints extents = indices.sizes().size() == 1 ? Ints{product(sizes)} : sizes;
  const Ints coordinates = indices.integers();
  require(indices.count() == values.count() * std::ssize(extents),
          "a sparse tensor has the wrong number of indices");
  Ints positions(values.count(), 0);
  auto coordinate = coordinates.begin();
  for (int64_t& position : positions) {
    for (const int64_t extent : extents) {
      require(*coordinate >= 0 && *coordinate < extent,
              "a sparse tensor has an index out of range");
      position = position * extent + *coordinate++;
    }
  }
  return densify(type, std::move(positions), std::string(values.bytes()));
}

DeclaredTensor decode_declaration(const onnx::ValueInfoProto& proto) {
  const onnx::TypeProto& given =
      proto.type().has_optional_type() ? proto.type().optional_type().elem_type() : proto.type();
  if (!given.has_tensor_type()) {
    return {.name = proto.name(), .type_name = proto.has_type() ? "sequence or map" : "unknown"};
  }
  const auto& type = given.tensor_type();
  DeclaredTensor tensor{proto.name(), find_dtype(type.elem_type()), type_name(type.elem_type())};
  if (!type.has_shape()) return tensor;
  std::vector<DeclaredSize> shape;
  for (const auto& dim : type.shape().dim()) {
    // Converters write an unknown size as -1, as its unsigned twin, or as one of these names.
    const bool is_known =
        dim.has_dim_value() && dim.dim_value() >= 0 && dim.dim_value() != UINT32_MAX;
    const bool is_anonymous =
        dim.dim_param() == "?" || dim.dim_param() == "-1" || dim.dim_param() == "None";
    shape.push_back({is_known ? std::optional(dim.dim_value()) : std::nullopt,
                     is_anonymous ? "" : dim.dim_param()});
  }
  tensor.shape = shape;
  return tensor;
}

DeclaredTensor decode_declaration(const Proto& proto) {
  std::vector<DeclaredSize> shape;
  for (const int64_t size : proto.dims()) shape.push_back({size});
  return {proto.name(), find_dtype(proto.data_type()), type_name(proto.data_type()), shape};
}

}  // namespace nncc::onnx_import
