#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "support/text.h"

namespace nncc {
namespace {

bool has_channels_first(const Shape& sizes) {
  const auto could_be_channels = [](const Dim& size) { return size == 1 || size == 3; };
  require(sizes.size() == 4 && (could_be_channels(sizes[1]) || could_be_channels(sizes[3])) &&
              element_count(sizes).lowest() > 0,
          "its shape is {}, and an image needs four axes, with 1 or 3 channels second or last",
          sizes);
  require(could_be_channels(sizes[1]) != could_be_channels(sizes[3]),
          "in its shape {}, nncc cannot tell which axis has the channels", sizes);
  return could_be_channels(sizes[1]);
}

Tensor per_channel(std::string_view flag, std::vector<double> values, int64_t channels) {
  if (values.size() == 1) values.assign(channels, double{values[0]});
  require(std::ssize(values) == channels, "it has {} channel, and {} has {} values", channels, flag,
          values.size());
  return Tensor::of_reals(DType::Float64, {channels}, values);
}

Value convert(Builder& builder, const op::Input& input, op::PixelFormat format,
              const PixelInputs& pixels) {
  const DType dtype = input.type.dtype;
  const bool is_unscaled = pixels.mean == std::vector{0.0} && pixels.deviation == std::vector{1.0};
  require(is_float(dtype) || (dtype == DType::UInt8 && is_unscaled),
          "it is {}, and pixels become floats, or uint8 without --mean and --std", name_of(dtype));
  Shape sizes = input.type.shape;
  const bool is_planar = has_channels_first(sizes);
  if (is_planar) sizes = permuted(sizes, {0, 2, 3, 1});
  const int64_t channels = std::exchange(sizes[3], bytes_per_pixel(format)).value();
  Value image = builder.add(op::FromPixels{format, per_channel("--mean", pixels.mean, channels),
                                           per_channel("--std", pixels.deviation, channels)},
                            {builder.input(input.name, {DType::UInt8, sizes})});
  if (!is_float(dtype)) image = builder.apply(ScalarOp::Round, {image});
  image = builder.cast(image, dtype);
  return is_planar ? builder.transpose(image, {0, 3, 1, 2}) : image;
}

}  // namespace

Graph take_pixels(const Graph& graph, const PassSettings& settings) {
  const auto& formats = settings.pixels.formats;
  if (formats.empty()) return graph;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const auto* input = graph[old].as<op::Input>();
    if (input == nullptr || !formats.contains(input->name)) return std::nullopt;
    return in_context("--image " + in_quotes(input->name), [&] {
      return convert(rewriter.builder(), *input, formats.at(input->name), settings.pixels);
    });
  });
}

}  // namespace nncc
