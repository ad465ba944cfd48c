#include "frontends/tensorflow/formats/protos.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <cctype>

#include "frontends/file_format.h"
#include "frontends/messages.h"
#include "frontends/weights.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, printable(message));
  }

  std::string text;
};

template <typename T>
std::string_view bytes_of(const google::protobuf::RepeatedField<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// The listed values, in the width that they are stored in.
std::pair<std::string_view, int64_t> listed_values(const proto::Tensor& tensor, DType dtype) {
  switch (dtype) {
    case DType::Float32:
      return {bytes_of(tensor.float_val()), 4};
    case DType::Float64:
      return {bytes_of(tensor.double_val()), 8};
    case DType::Int64:
      return {bytes_of(tensor.int64_val()), 8};
    case DType::UInt64:
      return {tensor.dtype() == proto::DT_COMPLEX64 ? bytes_of(tensor.scomplex_val())
                                                    : bytes_of(tensor.uint64_val()),
              8};
    case DType::UInt32:
      return {bytes_of(tensor.uint32_val()), 4};
    case DType::Bool:
      return {bytes_of(tensor.bool_val()), 1};
    case DType::Float16:
    case DType::BFloat16:
      return {bytes_of(tensor.half_val()), 4};
    default:
      return {bytes_of(tensor.int_val()), 4};
  }
}

}  // namespace

void parse_message(std::string content,  // NOLINT(performance-unnecessary-value-param)
                   google::protobuf::Message& message, std::string_view what) {
  if (!is_text(content)) {
    if (message.ParseFromString(content)) return;
    throw UserError(fmt::format("this {} is cut off or damaged", what),
                    "download or copy the file again");
  }
  constexpr int kDeepestNesting = 100;
  google::protobuf::TextFormat::Parser parser;
  FirstError error;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  parser.RecordErrorsTo(&error);
  if (content.starts_with("\xef\xbb\xbf")) content.erase(0, 3);
  require(parser.ParseFromString(content, &message), "this {} in text form is damaged: {}", what,
          error.text);
}

std::string type_name_of(int type) {
  // A reference to a variable has the variable's type plus 100.
  if (!proto::DataType_IsValid(type % 100)) return fmt::format("number {}", type);
  const auto plain = static_cast<proto::DataType>(type % 100);
  if (plain == proto::DT_FLOAT) return "float32";
  if (plain == proto::DT_DOUBLE) return "float64";
  if (plain == proto::DT_HALF) return "float16";
  if (plain == proto::DT_INVALID) return "unknown";
  std::string name = proto::DataType_Name(plain).substr(3);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

DType decode_dtype(int type) {
  const std::optional<DType> dtype = dtype_named(type_name_of(type));
  if (!dtype) fail("the type {} is not supported", type_name_of(type));
  return *dtype;
}

Ints decode_sizes(const proto::Shape& shape) {
  Ints sizes;
  for (const auto& dimension : shape.dim()) sizes.push_back(dimension.size());
  return sizes;
}

DeclaredTensor decode_declaration(int type, const proto::Shape* shape) {
  DeclaredTensor declared{"", dtype_named(type_name_of(type)), type_name_of(type)};
  if (shape != nullptr && !shape->unknown_rank())
    declared.shape = declare_sizes(decode_sizes(*shape));
  return declared;
}

Tensor decode_tensor(const proto::Tensor& tensor) {
  // Complex numbers are held as their bits.
  const DType dtype =
      tensor.dtype() == proto::DT_COMPLEX64 ? DType::UInt64 : decode_dtype(tensor.dtype());
  check_fields_are_known(tensor, "its tensor");
  require(tensor.version_number() == 0 && !tensor.tensor_shape().unknown_rank(),
          "its tensor is stored in a form that nncc does not know");
  const Ints sizes = decode_sizes(tensor.tensor_shape());
  check_limits({dtype, to_shape(sizes)});
  // A function's constant is read for each call.
  Budget::spend_on_constant(std::ssize(tensor.tensor_content()));
  if (!tensor.tensor_content().empty()) return {dtype, sizes, tensor.tensor_content()};
  const auto [values, stored_width] = listed_values(tensor, dtype);
  std::string listed;
  for (size_t at = 0; at + stored_width <= values.size(); at += stored_width)
    listed += values.substr(at, byte_size(dtype));
  return fill_up({dtype, to_shape(sizes)}, std::move(listed));
}

}  // namespace nncc::tensorflow
