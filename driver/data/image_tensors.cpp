#include "driver/data/image_tensors.h"

#include <cmath>

namespace nncc {
namespace {

constexpr double kWhite = 255;

ImageAxes axes_with_channels(int64_t rank, bool are_last) {
  return are_last ? ImageAxes{rank - 3, rank - 2, rank - 1}
                  : ImageAxes{rank - 2, rank - 1, rank - 3};
}

/// Finds the elements of the first image in a dense tensor.
struct ImageLayout {
  ImageLayout(const Ints& sizes, ImageAxes axes)
      : height(sizes[axes.height]),
        width(sizes[axes.width]),
        channels(sizes[axes.channels]),
        is_planar(axes.channels < axes.height) {}

  int64_t count() const { return height * width * channels; }
  int64_t offset(int64_t y, int64_t x, int64_t channel) const {
    return is_planar ? (channel * height + y) * width + x : (y * width + x) * channels + channel;
  }

  int64_t height;
  int64_t width;
  int64_t channels;
  bool is_planar;
};

double of_channel(const std::vector<double>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

/// Halves go up on both sides of zero, so that int8 gets exactly 128 less than uint8.
double rounded(double value) { return std::floor(value + 0.5); }

/// What an input of wide integers holds for a 16-bit photo.
double deep_sample(double level, DType dtype) {
  return rounded(level * Picture::kSamplesPerLevel) + (dtype == DType::Int16 ? INT16_MIN : 0);
}

/// Within a range, they are those of the turned photo.
std::pair<Ints, ImageAxes> sizes_for(const Picture& photo, const TensorType& type,
                                     const op::Framing& framing) {
  const auto axes = image_axes(highest_sizes(type.shape));
  if (!axes || type.is_empty() || type.dtype == DType::Bool) {
    fail("it is {}, and a photo needs 1 or 3 channels before or after a height and a width",
         to_string(type));
  }
  Ints sizes = lowest_sizes(type.shape);
  const auto [width, height] = framing.turned(photo.width, photo.height);
  for (const auto& [axis, size] : {std::pair(axes->height, height), {axes->width, width}})
    sizes[axis] = std::clamp<int64_t>(size, sizes[axis], type.shape[axis].highest());
  return {sizes, *axes};
}

/// pixel = value * scale + offset, by channel.
struct Scaling {
  std::vector<double> scale;
  std::vector<double> offset;
  std::string method;
};

/// No file says what range an output has. Models overshoot theirs a little.
Scaling guess_scaling(std::span<const double> values, const PictureSettings& settings) {
  double least = 0;
  double most = 0;
  for (const double value : values) {
    least = std::fmin(least, value);
    most = std::fmax(most, value);
  }
  if (least > -0.3 && most < 1.5) return {{kWhite}, {0}, "values from 0 to 1"};
  if (least > -1.3 && most < 1.3) return {{kWhite / 2}, {kWhite / 2}, "values from -1 to 1"};
  if (most < 10 && std::ranges::min(settings.deviation) > 1)
    return {settings.deviation, settings.mean, "--mean and --std undone"};
  return {{1}, {0}, "values from 0 to 255"};
}

}  // namespace

std::optional<ImageAxes> image_axes(const Ints& sizes) {
  const int64_t rank = std::ssize(sizes);
  if (rank != 3 && rank != 4) return std::nullopt;
  for (const int64_t channels : {3, 1}) {
    if (sizes[rank - 3] == channels && sizes.back() != channels)
      return axes_with_channels(rank, false);
    if (sizes.back() == channels) return axes_with_channels(rank, true);
  }
  return std::nullopt;
}

ImageTensor to_input(const Picture& photo, const op::Input& input,
                     const PictureSettings& settings) {
  const DType dtype = input.type.dtype;
  const auto [sizes, axes] = sizes_for(photo, input.type, settings.framing);
  const ImageLayout layout(sizes, axes);
  const PictureSettings steps = settings.in_steps_of(input);
  require(layout.channels > 1 || settings.mean.size() + settings.deviation.size() == 2,
          "it has one channel, so --mean and --std take one value each");
  const bool keeps_depth = photo.is_deep && !settings.scales() && !is_byte(dtype);
  const Picture picture = fitted(photo, layout.height, layout.width, settings.framing);
  std::vector<double> values(product(sizes));
  for (int64_t i = 0; i < layout.count(); ++i) {
    const int64_t channel = i % layout.channels;
    const int64_t x = i / layout.channels % layout.width;
    const int64_t y = i / layout.channels / layout.width;
    const double level = layout.channels == 1
                             ? picture.brightness(y, x)
                             : picture.at(y, x, settings.is_bgr ? 2 - channel : channel);
    double value = (level - of_channel(steps.mean, channel)) / of_channel(steps.deviation, channel);
    if (!is_float(dtype)) value = keeps_depth ? deep_sample(level, dtype) : rounded(value);
    for (int64_t at = layout.offset(y, x, channel); at < std::ssize(values); at += layout.count())
      values[at] = value;
  }
  return {Tensor::of_reals(dtype, sizes, values), layout.height, layout.width};
}

bool looks_like_image(const Tensor& output) {
  constexpr int64_t kLeastSide = 16;
  const Ints& sizes = output.sizes();
  return sizes.size() == 4 && sizes[2] >= kLeastSide && std::max(sizes[1], sizes[3]) >= kLeastSide;
}

Rendering to_picture(const Tensor& output, const PictureSettings& settings) {
  Ints sizes = output.sizes();
  if (sizes.size() == 2) sizes.insert(sizes.begin(), 1);
  const int64_t rank = std::ssize(sizes);
  require((rank == 3 || rank == 4) && output.count() > 0, "it is {}, and not an image",
          to_string(output.type()));
  const ImageLayout layout(sizes, axes_with_channels(rank, sizes.back() < sizes[rank - 3]));
  std::vector<double> values = output.reals();
  const bool holds_classes =
      layout.channels == 1 && !is_float(output.dtype()) && byte_size(output.dtype()) > 1;
  const bool holds_scores = layout.channels != 1 && layout.channels != Picture::kChannels;
  const Scaling scaling = output.dtype() == DType::Int8
                              ? Scaling{{1}, {128}, "values from -128 to 127"}
                              : guess_scaling(std::span(values).first(layout.count()), settings);
  Rendering rendering{{layout.height, layout.width},
                      holds_classes || holds_scores ? "a colour for each class" : scaling.method};
  for (int64_t y = 0; y < layout.height; ++y) {
    for (int64_t x = 0; x < layout.width; ++x) {
      const auto value = [&](int64_t channel) { return values[layout.offset(y, x, channel)]; };
      Colour colour{};
      if (holds_scores) {
        colour = colour_of_class(std::ranges::max(iota(0, layout.channels), {}, value));
      } else if (holds_classes) {
        colour = colour_of_class(static_cast<int64_t>(value(0)));
      } else {
        for (int64_t i = 0; i < Picture::kChannels; ++i) {
          const int64_t channel = (settings.is_bgr ? 2 - i : i) % layout.channels;
          colour[i] = value(channel) * of_channel(scaling.scale, channel) +
                      of_channel(scaling.offset, channel);
        }
      }
      for (const double part : colour) {
        const double level = std::round(std::fmin(std::fmax(part, 0), kWhite));
        rendering.picture.samples.push_back(
            static_cast<uint16_t>(level * Picture::kSamplesPerLevel));
      }
    }
  }
  return rendering;
}

}  // namespace nncc
