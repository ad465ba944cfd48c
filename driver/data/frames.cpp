#include "driver/data/frames.h"

#include <cmath>

namespace nncc {
namespace {

/// Component number `index` of the pixel at `y` and `x`.
double component_at(const Picture& frame, int64_t y, int64_t x, int64_t index,
                    const op::FromPixels& conversion) {
  if (conversion.format == op::PixelFormat::Gray) return frame.brightness(y, x);
  if (!conversion.layout().is_yuv()) return frame.at(y, x, index);
  const op::YuvMatrix matrix = op::YuvMatrix::of(conversion.coding);
  const double luma = frame.brightness(y, x, matrix.shares);
  if (index == 0) return static_cast<double>(matrix.black) + luma * matrix.luma_scale;
  return op::YuvMatrix::kNeutral + (index == 1 ? (frame.at(y, x, 2) - luma) * matrix.u_scale
                                               : (frame.at(y, x, 0) - luma) * matrix.v_scale);
}

/// Each sample is the mean of the pixels that share it.
void encode_component(const Picture& frame, int64_t index, const op::FromPixels& conversion,
                      int64_t row_bytes, std::string& bytes) {
  const op::Component& component = conversion.layout().components[index];
  const op::Plane& plane = conversion.layout().planes[component.plane];
  for (int64_t y = 0; y < frame.height; y += plane.pixels) {
    for (int64_t x = 0; x < frame.width; x += component.pixels) {
      const int64_t count = plane.pixels * component.pixels;
      double sum = 0;
      for (int64_t i = 0; i < count; ++i) {
        sum += component_at(frame, std::min(y + i / component.pixels, frame.height - 1),
                            std::min(x + i % component.pixels, frame.width - 1), index, conversion);
      }
      const int64_t byte = x / component.pixels * component.columns * plane.bytes;
      bytes[y / plane.pixels * row_bytes + byte + component.first_byte] = static_cast<char>(
          std::clamp<int64_t>(std::lround(sum / static_cast<double>(count)), 0, 255));
    }
  }
}

Ints sizes_of_plane(const op::Plane& plane, int64_t frames, int64_t height, int64_t width) {
  return lowest_sizes(plane_sizes(plane, frames, height, width, plane.bytes));
}

}  // namespace

std::map<std::string, FrameInput> frame_inputs_of(const Graph& graph) {
  std::map<std::string, FrameInput> inputs;
  for (const Node& node : graph.nodes) {
    const auto* conversion = node.as<op::FromPixels>();
    if (conversion == nullptr) continue;
    FrameInput input{*conversion};
    for (const Value plane : node.inputs) {
      const auto* source = graph[plane].as<op::Input>();
      require(source != nullptr, "from_pixels must read inputs");
      input.planes.push_back(*source);
    }
    inputs.emplace(input.planes[0].name, input);
  }
  return inputs;
}

Picture frame_of(const Picture& photo, const FrameInput& input) {
  const Shape& shape = input.planes[0].type.shape;
  require(element_count(shape).lowest() > 0, "it may be empty, and so takes no photo");
  op::Framing framing = input.conversion.framing;
  framing.turns = 0;
  double scale = 1;
  if (!input.conversion.size.empty()) {
    // The library does the fitting. A camera distorts nothing, and has no bars.
    framing.fit = runtime::Fit::Crop;
    scale =
        std::min({1.0, static_cast<double>(shape[1].highest()) / static_cast<double>(photo.height),
                  static_cast<double>(shape[2].highest()) / static_cast<double>(photo.width)});
  }
  const auto side = [&](int64_t axis, int64_t own) {
    return std::clamp<int64_t>(std::llround(static_cast<double>(own) * scale), shape[axis].lowest(),
                               shape[axis].highest());
  };
  int64_t width = side(2, photo.width);
  if (input.conversion.format == op::PixelFormat::Yuyv && width % 2 == 1)
    width += width > shape[2].lowest() ? -1 : 1;
  return fitted(photo, side(1, photo.height), width, framing);
}

NamedTensors encode_frame(const Picture& frame, const FrameInput& input) {
  const op::PixelLayout& layout = input.conversion.layout();
  const int64_t frames = input.planes[0].type.shape[0].lowest();
  NamedTensors planes;
  for (int64_t plane = 0; plane < std::ssize(layout.planes); ++plane) {
    const Ints sizes = sizes_of_plane(layout.planes[plane], frames, frame.height, frame.width);
    // What no component fills is an opaque alpha.
    std::string bytes(product(sizes) / frames, '\xff');
    for (int64_t i = 0; i < std::ssize(layout.components); ++i) {
      if (layout.components[i].plane == plane)
        encode_component(frame, i, input.conversion, sizes[2] * sizes[3], bytes);
    }
    std::string batch;
    for (int64_t i = 0; i < frames; ++i) batch += bytes;
    planes.emplace(input.planes[plane].name, Tensor(DType::UInt8, sizes, std::move(batch)));
  }
  return planes;
}

NamedTensors split_frame(const Tensor& matrix, const FrameInput& input) {
  const Ints& sizes = matrix.sizes();
  if (input.planes.size() == 1 || matrix.dtype() != DType::UInt8 || sizes.size() != 2) return {};
  require(sizes[0] % 3 == 0 && sizes[1] % 2 == 0,
          "the data is {}, and a whole {} frame has an even width, and half as many rows again as "
          "its height",
          to_string(matrix.type()), name_of(input.conversion.format));
  NamedTensors planes;
  std::string_view rest = matrix.bytes();
  for (size_t i = 0; i < input.planes.size(); ++i) {
    const Ints own =
        sizes_of_plane(input.conversion.layout().planes[i], 1, sizes[0] / 3 * 2, sizes[1]);
    planes.emplace(input.planes[i].name,
                   Tensor(DType::UInt8, own, std::string(rest.substr(0, product(own)))));
    rest.remove_prefix(product(own));
  }
  return planes;
}

}  // namespace nncc
