#include "driver/calibration/samples.h"

#include <spdlog/spdlog.h>

#include "driver/data/inputs.h"
#include "driver/data/picture_files.h"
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
  // That is what numpy.savez calls an array that was given no name.
  if (arrays.size() == 1 && arrays.contains("arr_0")) arrays = {{"", arrays.at("arr_0")}};
  std::vector<NamedTensors> runs;
  for (const op::Input& input : graph.inputs()) {
    const auto found =
        find_feed(arrays, input, inputs_to_feed(graph).size() == 1 && !graph.is_state(input));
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

std::vector<std::vector<Tensor>> read_samples(const Path& path, const ImportOptions& import,
                                              bool takes_bgr, const Graph& graph) {
  std::vector<std::vector<Tensor>> samples;
  std::set<std::string> notes;
  for (const Path& file : list_samples(path)) {
    in_context("--calibration " + in_quotes(file.string()), [&] {
      std::vector<NamedTensors> runs(1);
      if (is_photo(file)) {
        const std::vector<op::Input> inputs = inputs_to_feed(graph);
        require(inputs.size() == 1, "a picture is one input, and the model has {}; use .npz files",
                inputs.size());
        notes.insert(feed_photo("", read_photo(file), inputs, import, takes_bgr, runs[0]));
      } else {
        runs = read_stacked_arrays(file, graph);
      }
      for (NamedTensors& feeds : runs) samples.push_back(take_inputs(graph, feeds));
    });
  }
  for (const std::string& note : notes) {
    if (!note.empty()) spdlog::info("{}", note);
  }
  return samples;
}

}  // namespace nncc
