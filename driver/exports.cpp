#include "driver/exports.h"

#include "driver/data/named_files.h"
#include "driver/data/numpy.h"
#include "driver/data/picture_files.h"
#include "driver/python.h"
#include "driver/resources.h"
#include "frontends/file_format.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

/// The file and the name of "FILE.py:NAME"; otherwise the name is empty.
std::pair<Path, std::string> file_and_name(const Path& model) {
  const std::string text = model.string();
  const size_t at = text.rfind(".py:");
  std::error_code ignored;
  if (at == std::string::npos || fs::exists(model, ignored)) return {model, ""};
  return {text.substr(0, at + 3), text.substr(at + 4)};
}

Json to_json(const SizeRange& size) {
  return size.lowest == size.highest ? Json(size.lowest)
                                     : Json(fmt::format("{}..{}", size.lowest, size.highest));
}

/// All that gives sizes to the model's inputs.
Json sizes_as_json(const Options& options) {
  Json json = {{"shapes", Json::object()},
               {"dims", Json::object()},
               {"photos", Json::object()},
               {"examples", Json::array()},
               {"feeds", Json::array()}};
  for (const auto& [name, sizes] : options.import.shapes) {
    Json& list = json["shapes"][name] = Json::array();
    for (const SizeRange& size : sizes) list.push_back(to_json(size));
  }
  for (const auto& [name, size] : options.import.dims) json["dims"][name] = to_json(size);
  for (const auto& [key, files] :
       {std::pair("examples", &options.examples), {"feeds", &options.feeds}}) {
    for (const std::string& file : *files) {
      const auto [input, path] = name_and_path(file);
      if (is_photo(path)) {
        const Picture photo = read_photo(path);
        json["photos"][input] = {photo.height, photo.width};
      } else {
        json[key].push_back(Json::array({input, path}));
      }
    }
  }
  return json;
}

Path export_model(const FrameworkFormat& kind, const Path& file, const std::string& name,
                  Options& options) {
  const TemporaryDirectory& folder = *options.export_folder;
  Json request = {{"kind", kind.key},
                  {"file", file},
                  {"name", name},
                  {"folder", folder.path()},
                  {"verbose", logging::shows(logging::Level::Debug)}};
  request.update(sizes_as_json(options));
  options.other_sources.push_back(file);
  for (const std::string& example : options.examples)
    options.other_sources.push_back(name_and_path(example).second);
  logging::info("exporting {}", options.title());
  write_file(folder / "nncc_export.py", resource("_export.py"));
  write_file(folder / "_guards.py", resource("_guards.py"));
  Path exported;
  ask_python({folder / "nncc_export.py"}, request, "the export", [&](const Json& answer) {
    exported = answer.value("file", exported.string());
    for (const Json& path : answer.value("read", Json::array())) note_as_read(path.get<Path>());
  });
  require(!exported.empty(), "the export gave no model");
  return exported;
}

/// An array with no name of its own stands for the input at its position.
void take_example_sizes(Options& options) {
  if (options.examples.empty()) return;
  const std::vector<DeclaredTensor> inputs = summarize_model(options.model, options.import).inputs;
  for (const std::string& example : options.examples) {
    const auto [given_name, path] = name_and_path(example);
    options.other_sources.push_back(path);
    for (const auto& [own_name, array] : read_arrays(path)) {
      std::string name = given_name.empty() ? own_name : given_name;
      const auto position = name.starts_with("arr_") ? parse_integer(name.substr(4)) : std::nullopt;
      if (position && *position >= 0 && *position < std::ssize(inputs))
        name = inputs[*position].name;
      options.import.shapes.try_emplace(name, fixed_sizes(array.sizes()));
    }
  }
}

}  // namespace

Options with_model(Options options, const Path& model) {
  options.model = model;
  const auto [file, name] = file_and_name(model);
  const std::optional<FrameworkFormat> kind =
      name.empty() ? detect_framework_format(file) : kPythonSource;
  if (!kind) {
    take_example_sizes(options);
    return options;
  }
  options.import.title = model.string();
  if (!options.trusts_model) {
    throw UserError(fmt::format("{}: this is {}. Loading it can run any code that is in it",
                                options.title(), kind->description),
                    "--trust, if you know where it comes from");
  }
  options.export_folder = std::make_shared<TemporaryDirectory>();
  options.model = in_context(options.title(), [&, &source = file, &object = name] {
    return export_model(*kind, source, object, options);
  });
  if (!kind->is_traced) take_example_sizes(options);
  return options;
}

std::string stem_of_model(const Path& model) {
  if (std::string name = file_and_name(model).second; !name.empty()) return name;
  // A folder may be given with a slash at its end.
  return (model.has_filename() ? model : model.parent_path()).stem().string();
}

}  // namespace nncc
