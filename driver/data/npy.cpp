#include <algorithm>

#include "compiler/ir/op.h"
#include "driver/data/numpy.h"
#include "support/text.h"

namespace nncc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// NumPy's code for a type, without the byte order: "f4". It saves bfloat16 as raw bytes.
std::string type_code(DType dtype) {
  if (dtype == DType::BFloat16) return "V2";
  if (dtype == DType::Bool) return "b1";
  return fmt::format("{}{}", name_of(dtype)[0], byte_size(dtype));
}

DType dtype_of(std::string_view descr) {
  for (auto code = static_cast<int>(DType::Bool); code <= static_cast<int>(DType::Float64);
       ++code) {
    if (descr.size() > 1 && descr.substr(1) == type_code(static_cast<DType>(code)))
      return static_cast<DType>(code);
  }
  fail("its NumPy type {} is not a plain number type", in_quotes(descr));
}

/// The value of `key` in the header, a Python dictionary, up to any of `ends`.
std::string header_value(std::string header, std::string_view key, std::string_view ends) {
  std::erase_if(header, [](char c) { return c == ' ' || c == '\'' || c == '"'; });
  const size_t found = header.find(fmt::format("{}:", key));
  require(found != std::string::npos, "its header has no '{}'", key);
  const size_t start = found + key.size() + 1;
  return header.substr(start, header.find_first_of(ends, start) - start);
}

Ints header_sizes(const std::string& header) {
  Ints sizes;
  for (const std::string& size : split(header_value(header, "shape", ")"), "(,L")) {
    if (!size.empty()) sizes.push_back(parse_integer(size).value_or(-1));
  }
  return sizes;
}

}  // namespace

Tensor decode_npy(std::string_view bytes) {
  require(bytes.starts_with(kMagic), "it is not a NumPy .npy or .npz file");
  const size_t length_start = kMagic.size() + 2;
  require(bytes.size() >= length_start + 4, "it is cut off");
  const size_t header_start = length_start + (bytes[kMagic.size()] == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t i = header_start; i > length_start; --i)
    length = length * 256 + static_cast<unsigned char>(bytes[i - 1]);
  require(bytes.size() - header_start >= length, "it is cut off");
  const std::string header(bytes.substr(header_start, length));

  const std::string descr = header_value(header, "descr", ",}");
  const DType dtype = dtype_of(descr);
  std::string data(bytes.substr(header_start + length));
  const int64_t width = byte_size(dtype);
  for (auto element = data.begin(); descr[0] == '>' && data.end() - element >= width;
       element += width) {
    std::reverse(element, element + width);
  }
  Ints sizes = header_sizes(header);
  if (header_value(header, "fortran_order", ",}") != "True") return {dtype, sizes, std::move(data)};
  Ints reversed = iota(0, std::ssize(sizes));
  std::ranges::reverse(reversed);
  const Tensor transposed(dtype, permuted(sizes, reversed), std::move(data));
  return evaluate(op::Transpose{reversed}, {&transposed, 1});
}

std::string encode_npy(const Tensor& tensor) {
  const std::string code = type_code(tensor.dtype());
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  byte_size(tensor.dtype()) == 1 ? '|' : '<', code, fmt::join(tensor.sizes(), ", "),
                  tensor.sizes().size() == 1 ? "," : "");
  constexpr int64_t kPreamble = 10;
  const int64_t length = round_up(kPreamble + std::ssize(header) + 1, 64) - kPreamble;
  header.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length % 256),
                                          static_cast<char>(length / 256)};
  return fmt::format("{}{}{}\n{}", kMagic, version_and_length, header, tensor.bytes());
}

Tensor read_npy(const Path& path) {
  const std::string bytes = read_file(path);
  return in_context(printable(path.string()), [&] { return decode_npy(bytes); });
}

}  // namespace nncc
