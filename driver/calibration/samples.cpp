#include "driver/calibration/samples.h"

#include <cmath>

#include "driver/data/inputs.h"
#include "driver/data/picture_files.h"
#include "driver/progress.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

bool names_arrays(const Path& file) {
  return file.extension() == ".npy" || file.extension() == ".npz";
}

/// The samples that `tensor` has for `input`, along a first axis of its own or along the batch.
std::vector<Tensor> unstack(const Tensor& tensor, const op::Input& input) {
  Ints sizes = tensor.sizes();
  const Shape& shape = input.type.shape;
  int64_t count = 1;
  if (sizes.size() == shape.size() + 1) {
    count = sizes[0];
    sizes.erase(sizes.begin());
  } else if (sizes.size() == shape.size() && !sizes.empty() && sizes[0] > shape[0].highest()) {
    const int64_t batch = std::max<int64_t>(shape[0].lowest(), 1);
    if (sizes[0] % batch == 0) count = std::exchange(sizes[0], batch) / batch;
  } else if (sizes.size() + 1 == shape.size() && shape[0].lowest() <= 1) {
    sizes.insert(sizes.begin(), 1);
  }
  std::vector<Tensor> samples;
  const size_t bytes = product(sizes) * byte_size(tensor.dtype());
  for (int64_t i = 0; i < count; ++i)
    samples.emplace_back(tensor.dtype(), sizes,
                         std::string(tensor.bytes().substr(i * bytes, bytes)));
  return samples;
}

std::vector<NamedTensors> read_stacked_arrays(const Path& file, const Graph& graph) {
  NamedTensors arrays = read_arrays(file);
  // That is how numpy.savez numbers the arrays that were given no names.
  const std::vector<op::Input> fed = inputs_to_feed(graph);
  for (size_t i = 0; i < fed.size(); ++i) {
    auto unnamed = arrays.extract(fmt::format("arr_{}", i));
    if (unnamed) arrays.emplace(fed[i].name, unnamed.mapped());
  }
  std::vector<NamedTensors> runs;
  for (const op::Input& input : graph.inputs()) {
    const auto found = find_feed(arrays, input, fed.size() == 1 && !graph.is_state(input));
    if (found == arrays.end()) continue;
    const std::vector<Tensor> samples = unstack(found->second, input);
    require(runs.empty() || runs.size() == samples.size(),
            "its arrays hold different numbers of samples");
    runs.resize(samples.size());
    for (size_t i = 0; i < samples.size(); ++i) runs[i].emplace(input.name, samples[i]);
  }
  // Then the message names what is missing.
  return runs.empty() ? std::vector{arrays} : runs;
}

/// It keeps the samples of the file that it has read last.
class SampleReader {
 public:
  SampleReader(ImportOptions import, Graph graph)
      : import_(std::move(import)), graph_(std::move(graph)) {}

  const std::vector<Sample>& read(const Path& file) {
    if (file == last_file_) return samples_;
    samples_.clear();
    in_context("--calibration " + in_quotes(file.string()), [&] {
      for (NamedTensors& feeds :
           names_arrays(file) ? read_stacked_arrays(file, graph_) : std::vector{read_picture(file)})
        samples_.push_back(take_inputs(graph_, feeds));
    });
    last_file_ = file;
    return samples_;
  }

 private:
  NamedTensors read_picture(const Path& file) {
    const size_t inputs = models_own_inputs(graph_).size();
    require(inputs == 1, "a picture is one input, and the model has {}; use .npz files", inputs);
    NamedTensors feeds;
    const std::string note = feed_photo("", read_photo(file), graph_, import_, feeds).note;
    if (!note.empty() && notes_.insert(note).second) logging::info("{}", note);
    return feeds;
  }

  ImportOptions import_;
  Graph graph_;
  std::set<std::string> notes_;
  Path last_file_;
  std::vector<Sample> samples_;
};

/// As a picture of one colour is, with its channels first or last. A few numbers may well be equal.
bool is_constant(const Tensor& tensor) {
  const std::vector<double> values = tensor.reals();
  const Ints& sizes = tensor.sizes();
  constexpr int64_t kMostColours = 4;
  const bool is_picture = sizes.size() == 4;
  const int64_t period = is_picture && sizes[3] <= kMostColours ? sizes[3] : 1;
  const int64_t plane =
      is_picture && period == 1 && sizes[1] <= kMostColours ? sizes[2] * sizes[3] : tensor.count();
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (values[i] != values[i - i % plane + i % period]) return false;
  }
  return true;
}

bool has_nan(const Tensor& tensor) {
  return is_float(tensor.dtype()) &&
         std::ranges::any_of(tensor.reals(), [](double x) { return std::isnan(x); });
}

}  // namespace

std::vector<Path> list_samples(const Path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return {path};
  std::vector<Path> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    const Path& file = entry->path();
    // Such as .git, and the ._photo.jpg that macOS leaves beside each file.
    if (file.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored;
               !entry->is_directory(ignored) && (names_arrays(file) || is_photo(file))) {
      files.push_back(file);
    }
  }
  require(!error, "--calibration: cannot read {}: {}", in_quotes(path.string()), error.message());
  require(!files.empty(), "--calibration: {} has no pictures, and no .npy or .npz files",
          in_quotes(path.string()));
  std::ranges::sort(files);
  return files;
}

Samples open_samples(const Path& path, const ImportOptions& import, const Graph& graph) {
  const auto reader = std::make_shared<SampleReader>(import, graph);
  std::vector<std::pair<Path, size_t>> places;
  for (const Path& file : list_samples(path)) {
    const size_t count = names_arrays(file) ? reader->read(file).size() : 1;
    for (size_t i = 0; i < count; ++i) places.emplace_back(file, i);
  }
  return {std::ssize(places), [reader, places](int64_t index) {
            const auto& [file, within] = places.at(index);
            return reader->read(file).at(within);
          }};
}

Samples telling_samples(const Samples& samples) {
  constexpr int64_t kLeastSamples = 8;
  constexpr int64_t kEnoughSamples = 32;
  constexpr int64_t kLeastVaried = 16;
  Ints kept;
  std::set<std::string> digests;
  std::string all;
  int64_t constant = 0;
  Progress progress("reading samples");
  for (int64_t i = 0; i < samples.count; ++i) {
    const Sample sample = samples.read(i);
    std::string digest;
    int64_t elements = 0;
    for (const Tensor& tensor : sample) {
      require(!has_nan(tensor), "--calibration: sample {} of {} has a NaN", i + 1, samples.count);
      digest += to_string(tensor.type()) + KernelCache::key_of(tensor.bytes());
      elements = std::max(elements, tensor.count());
    }
    if (elements >= kLeastVaried && std::ranges::all_of(sample, is_constant)) {
      ++constant;
    } else if (digests.insert(digest).second) {
      kept.push_back(i);
      all = KernelCache::key_of(all + digest);
    }
    progress(i + 1, samples.count);
  }
  const int64_t count = std::ssize(kept);
  std::string text =
      fmt::format("--calibration has {} sample{}", samples.count, samples.count == 1 ? "" : "s");
  if (constant > 0) text += fmt::format(", {} of them constant", constant);
  if (const int64_t repeats = samples.count - constant - count; repeats > 0)
    text += fmt::format(", {} of them equal to another", repeats);
  if (count < kLeastSamples) {
    throw UserError(
        fmt::format("{}, and int8 needs at least {} different ones", text, kLeastSamples),
        "give about 100 inputs like those that the model will meet");
  }
  if (count < kEnoughSamples) {
    logging::warn(
        "warning: {}, which may not show all that the model will meet; about 100 are better", text);
  } else if (count < samples.count) {
    logging::info("note: {}; those are left out", text);
  }
  return {count, [read = samples.read, kept](int64_t index) { return read(kept.at(index)); }, all};
}

}  // namespace nncc
