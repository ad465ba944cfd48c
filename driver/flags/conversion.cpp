#include "driver/flags/conversion.h"

#include "driver/calibration/samples.h"
#include "driver/data/named_files.h"
#include "driver/data/picture_files.h"
#include "driver/dumps.h"
#include "driver/exports.h"
#include "driver/flags/targets.h"
#include "driver/flags/values.h"
#include "packaging/names.h"
#include "packaging/system_names.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

using Strings = std::vector<std::string>;

void check_distinct(std::string_view flag, const Strings& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      throw UsageError(fmt::format("{} {} is given twice", flag, in_quotes(name)));
  }
}

/// The flag's parser has checked `text`.
template <typename Enum>
Enum enumerator_named(std::string text) {
  std::ranges::replace(text, '-', '_');
  const std::span names = names_of(Enum());
  return static_cast<Enum>(std::ranges::find(names, text) - names.begin());
}

void convert_framing_flags(const RawFlags& raw, bool has_photo, ImportOptions& options) {
  op::Framing& framing = options.pictures.framing;
  if (!raw.frame.empty()) {
    if (options.images.empty()) throw UsageError("--frame needs --image", "--image nv12");
    options.frame = parse_frame(raw.frame);
  }
  if (!raw.fit.empty()) {
    if (raw.frame.empty() && !has_photo)
      throw UsageError("--fit needs --frame, or a photo for --feed or --calibration");
    framing.fit = enumerator_named<runtime::Fit>(raw.fit);
  }
  if (raw.fill && framing.fit != runtime::Fit::Letterbox)
    throw UsageError("--fill needs --fit letterbox");
  framing.fill = raw.fill.value_or(framing.fill);
  framing.turns = parse_integer(raw.rotation).value_or(0) / 90;
  if (raw.yuv_coding.empty()) return;
  const auto is_yuv = [](const auto& image) { return layout_of(image.second).is_yuv(); };
  if (std::ranges::none_of(options.images, is_yuv))
    throw UsageError("--yuv needs --image with a YUV format", "--image nv12");
  options.pictures.coding = enumerator_named<op::YuvCoding>(raw.yuv_coding);
}

void convert_image_flags(const RawFlags& raw, bool has_photo, ImportOptions& options) {
  PictureSettings& pictures = options.pictures;
  const std::pair<std::string_view, bool> kinds[] = {
      {"--mean and --std need", !raw.mean.empty() || !raw.deviation.empty()},
      {"--rotate needs", !raw.rotation.empty()}};
  for (const auto& [flags, is_given] : kinds) {
    if (is_given && raw.images.empty() && !has_photo)
      throw UsageError(fmt::format("{} --image, or a photo for --feed or --calibration", flags));
  }
  for (const std::string& text : raw.images) parse_image(text, options);
  convert_framing_flags(raw, has_photo, options);
  if (!raw.mean.empty()) pictures.mean = parse_channel_values("--mean", raw.mean);
  if (!raw.deviation.empty()) pictures.deviation = parse_channel_values("--std", raw.deviation);
  if (std::ranges::max(pictures.deviation) < 1) {
    logging::warn(
        "warning: --mean and --std are for pixels of 0 to 255. If these are for 0 to 1, "
        "as torchvision's are, multiply both by 255");
  }
}

void convert_model_flags(const RawFlags& raw, Options& options) {
  if (options.import.pictures.is_bgr && options.feeds.empty() && options.calibration.empty() &&
      raw.images.empty())
    throw UsageError("--bgr requires --image, --feed or --calibration");
  convert_image_flags(raw, feeds_photo(options.feeds) || !options.calibration.empty(),
                      options.import);
  for (const std::string& text : raw.shapes) parse_shape(text, options.import);
  for (const std::string& text : raw.dims) parse_dim(text, options.import);
  for (const std::string& text : raw.limits) parse_limit(text, options.import);
  for (const std::string& text : raw.states) parse_state(text, options.import);
  std::set<Path> bound_files;
  for (const std::string& text : raw.bindings) {
    const ReadRecorder recorder(bound_files);
    parse_binding(text, options.import);
  }
  options.other_sources = {bound_files.begin(), bound_files.end()};
  if (!options.calibration.empty()) {
    for (const Path& file : list_samples(options.calibration))
      options.other_sources.push_back(file);
  }
  Strings starts = options.import.inputs;
  for (const auto& [name, value] : options.import.bindings) starts.push_back(name);
  check_distinct("--input or --bind", starts);
}

void convert_precision_flags(const RawFlags& raw, Options& options) {
  options.weight_type = enumerator_named<WeightType>(raw.weight_type);
  options.precision = dtype_named(raw.precision).value_or(DType::Float32);
  if (!raw.max_error.empty()) options.max_error = parse_tolerance("--max-error", raw.max_error);
  if (options.calibration.empty()) return;
  if (options.precision == DType::Float32)
    throw UsageError("--calibration changes nothing in float32",
                     "--precision=float16 or --precision=int8");
  if (!options.cluster.empty())
    throw UsageError(
        "--cluster takes no --calibration",
        options.precision == DType::Int8
            ? "tune without --cluster"
            : "tune without it: the records of the layers that stay as they are still apply");
}

void check_format_to_save(const Path& file) {
  const Path extension = file.extension();
  if (extension.empty() || extension == ".npz" || extension == ".npy" || names_picture(file))
    return;
  throw UsageError(
      fmt::format("--save {}: the formats are .npz, .npy, .png and .jpg", in_quotes(file.string())),
      "--save " + shell_word(Path(file).replace_extension(".npz").string()));
}

/// A C compiler's -o names the file.
void check_names_folder(const Path& folder) {
  const std::set<Path> libraries = {".a", ".dll", ".dylib", ".lib", ".so"};
  std::error_code ignored;
  if (!libraries.contains(folder.extension()) || fs::is_directory(folder, ignored)) return;
  throw UsageError(fmt::format("-o {}: this names a folder, for the library and its header",
                               in_quotes(folder.string())),
                   "-o out --name net, for out/libnet.a");
}

}  // namespace

void convert_flags(RawFlags& raw, Options& options) {
  if (raw.verbose) logging::set_level(logging::Level::Debug);
  if (raw.quiet) logging::set_level(logging::Level::Warning);
  raw.target.attributes = fmt::format("{}", fmt::join(raw.attributes, ","));
  parse_target(raw.target_string, raw.target);
  if (raw.packaging != "static")
    options.packaging = raw.packaging == "shared" ? Packaging::Shared : Packaging::XcFramework;
  if (raw.weights == "external") options.weights = WeightsHome::External;
  options.target_flags = raw.target;
  choose_targets(raw.target, options);
  convert_precision_flags(raw, options);
  options.goal = raw.goal == "size" ? Goal::Size : Goal::Speed;
  if (!raw.time.empty()) options.tuning_time = parse_duration(raw.time);
  if (!raw.cache_size.empty()) options.cache.most_bytes = parse_cache_size(raw.cache_size);
  if (!raw.relative_tolerance.empty())
    options.tolerance.relative = parse_tolerance("--rtol", raw.relative_tolerance);
  if (!raw.absolute_tolerance.empty())
    options.tolerance.absolute = parse_tolerance("--atol", raw.absolute_tolerance);
  convert_model_flags(raw, options);
  check_dump_forms(options.dumps);
  options.import.observe_pass = observer_of_passes(options.dumps);
  check_format_to_save(options.save);
}

void name_library(Options& options) {
  check_names_folder(options.output_folder);
  const bool is_given = !options.name.empty();
  if (!is_given) options.name = library_name_from(stem_of_model(options.models[0]));
  if (!is_valid_library_name(options.name)) {
    throw UsageError(
        fmt::format("--name {} cannot start a library's C symbols", in_quotes(options.name)),
        "--name " + library_name_from(options.name));
  }
  const std::optional<std::string> clash = clash_with_system(options.name, options.target);
  if (!clash) return;
  const std::string free_name = "model_" + options.name;
  if (is_given) {
    throw UsageError(fmt::format("--name {} would hide {}", in_quotes(options.name), *clash),
                     "--name " + free_name);
  }
  logging::info("note: the library is named {}, since {} would hide {}", free_name, options.name,
                *clash);
  options.name = free_name;
}

void connect_devices(RawFlags& raw, Options& options) {
  if (!options.cluster.empty() && !raw.devices.empty())
    throw UsageError("--cluster takes no --device", "set NNCC_DEVICE for the worker that has it");
  if (raw.devices.empty()) raw.devices = {"local"};
  check_distinct("--device", raw.devices);
  std::vector<DeviceAddress> addresses;
  for (const std::string& text : raw.devices) addresses.push_back(DeviceAddress::parse(text));
  for (const DeviceAddress& address : addresses)
    options.devices.push_back(std::make_shared<Device>(address));

  const Device& first = options.device();
  if (!first.address().is_remote() || (!raw.target.cpu.empty() && raw.target.cpu != "native"))
    return;
  const TargetFlags own = first.own_target();
  raw.target.cpu = own.cpu;
  options.devices_flags = "-mcpu=" + own.cpu;
  if (raw.target.triple.empty() && !own.triple.empty()) {
    raw.target.triple = own.triple;
    options.devices_flags += " -mtriple=" + own.triple;
  }
  if (!own.attributes.empty()) {
    // What the user asks for comes last, and so counts.
    const std::string typed = raw.target.attributes;
    raw.target.attributes = typed.empty() ? own.attributes : own.attributes + ',' + typed;
    options.devices_flags += " -mattr=" + raw.target.attributes;
  }
  logging::info("note: {} has {}", first.name(), options.devices_flags);
  choose_targets(raw.target, options);
}

}  // namespace nncc
