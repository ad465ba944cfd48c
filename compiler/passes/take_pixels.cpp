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

/// `sizes` are those of the model's picture, with its channels last.
op::FromPixels conversion_to(const Shape& sizes, op::PixelFormat format,
                             const PixelInputs& pixels) {
  const auto& [mean, deviation, is_bgr, coding, framing] = pixels.pictures;
  const int64_t channels = sizes[3].value();
  op::FromPixels conversion{format,
                            per_channel("--mean", mean, channels),
                            per_channel("--std", deviation, channels),
                            is_bgr,
                            coding,
                            framing};
  if (pixels.frame.empty()) return conversion;
  if (!sizes[1].is_constant() || !sizes[2].is_constant()) {
    throw UserError("--frame resizes to one size, and the model's height or width is a range",
                    "leave out --frame, or fix them with --shape");
  }
  const Shape own = {sizes[1], sizes[2]};
  if (pixels.frame != own || framing.turns != 0) conversion.size = {own[0].value(), own[1].value()};
  return conversion;
}

/// The first has the name of the model's input.
Values add_planes(Builder& builder, const std::string& name, const Shape& sizes,
                  op::PixelFormat format, const PixelInputs& pixels) {
  Shape frame = pixels.frame;
  if (frame.empty()) {
    const auto [width, height] = pixels.pictures.framing.turned(sizes[2], sizes[1]);
    frame = {height, width};
  }
  Values planes;
  for (const op::Plane& plane : layout_of(format).planes) {
    const Dim bytes = Formula::of({"pixel_stride", plane.bytes, plane.most_bytes});
    planes.push_back(
        builder.input(name + std::string(plane.suffix),
                      {DType::UInt8, plane_sizes(plane, sizes[0], frame[0], frame[1], bytes)}));
  }
  return planes;
}

Value take_picture(Builder& builder, const op::Input& input, op::PixelFormat format,
                   PixelInputs pixels) {
  const DType dtype = input.type.dtype;
  require(is_float(dtype) || is_byte(dtype), "it is {}, and pixels become floats or bytes",
          name_of(dtype));
  pixels.pictures = pixels.pictures.in_steps_of(input);
  Shape sizes = input.type.shape;
  const bool is_planar = has_channels_first(sizes);
  if (is_planar) sizes = permuted(sizes, {0, 2, 3, 1});
  Value image = builder.add(conversion_to(sizes, format, pixels),
                            add_planes(builder, input.name, sizes, format, pixels));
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
      return take_picture(rewriter.builder(), *input, formats.at(input->name), settings.pixels);
    });
  });
}

}  // namespace nncc
