#include "frontends/file_format.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <set>

#include "compiler/ir/text.h"
#include "support/text.h"
#include "support/zip.h"

namespace nncc {
namespace {

constexpr std::string_view kZipStart = "PK\x03\x04";

constexpr const char* kFromPyTorch = "load the weights into the module, and give nncc that";
constexpr const char* kFromSource =
    "export the model to ONNX from the framework that it was made in";
constexpr const char* kFromCheckpoint =
    "restore the checkpoint in TensorFlow, and save a SavedModel or a frozen graph";
constexpr const char* kMetaGraph = "the graph of a TensorFlow checkpoint, which has no weights";
constexpr const char* kUnpack = "unpack it, and give nncc the model inside";
constexpr const char* kDownloadAgain = "download or copy the file again";

[[noreturn]] void refuse(std::string_view what, const char* hint) {
  throw UserError(fmt::format("this is {}", what), hint);
}

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view what;
  const char* hint;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model itself", "git lfs pull"},
    {4, "ORTM", "a model in ONNX Runtime's own format",
     "give nncc the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF file, which nncc does not read",
     "convert its Hugging Face model with `python -m onnxruntime_genai.models.builder -p int4 -e "
     "cpu`"},
    {0, "\x93NUMPY", "a NumPy array, not a model", "give the model first, and data with --feed"},
    {0, kZipStart, "a ZIP archive", kUnpack},
    {0, "\x1f\x8b", "a gzip archive", kUnpack},
    {0,
     "\xfd"
     "7zXZ",
     "an xz archive", kUnpack},
    {0, "BZh", "a bzip2 archive", kUnpack},
    {0, "7z\xbc\xaf", "a 7-Zip archive", kUnpack},
    {0, "\x28\xb5\x2f\xfd", "a Zstandard archive", kUnpack},
    {257, "ustar", "a tar archive", kUnpack},
    {8, "{\"", "a safetensors file, which has weights but no network", kFromPyTorch},
};

constexpr FrameworkFormat kExportedProgram = {"program", "an exported PyTorch program", false};
constexpr FrameworkFormat kPickle = {
    "pickle", "a PyTorch module, or else a state dict, which has no network to compile"};
constexpr FrameworkFormat kHdf5 = {"keras", "an HDF5 file, such as a Keras model", false};

/// The member by which a ZIP archive is known, in whatever folder. The first row that fits applies.
constexpr std::pair<std::string_view, FrameworkFormat> kArchives[] = {
    {"constants.pkl", {"torchscript", "a TorchScript file"}},
    {"archive_format", kExportedProgram},
    {"serialized_exported_program.json", kExportedProgram},
    {"data.pkl", kPickle},
    {"model.weights.h5", {"keras", "a Keras model", false}}};

std::optional<FrameworkFormat> detect_archive(const Path& file) {
  const std::optional<std::vector<std::string>> names = names_in_zip(file);
  if (!names) {
    throw UserError(printable(file.string()) +
                        ": this is the start of a ZIP archive, but it is cut off or damaged",
                    kDownloadAgain);
  }
  for (const auto& [member, format] : kArchives) {
    if (std::ranges::any_of(*names, [&](const Path& name) { return name.filename() == member; }))
      return format;
  }
  return std::nullopt;
}

bool is_tflite(std::string_view content) {
  return content.size() > 8 && content.substr(4).starts_with("TFL3");
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

FileFormat detect_text(std::string_view content) {
  std::string start(content.substr(0, 8192));
  std::erase_if(start, [](unsigned char c) { return std::isspace(c) != 0; });
  for (char& c : start) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (contains(start, "<html") || contains(start, "<!doctype")) {
    refuse("an HTML page, not a model", "download the raw file, not the page that shows it");
  }
  const auto has_message = [&](const std::string& name) {
    return contains(start, name + '{') || contains(start, name + ":{");
  };
  if (has_message("meta_graphs")) return FileFormat::SavedModel;
  if (has_message("meta_info_def")) refuse(kMetaGraph, kFromCheckpoint);
  if (has_message("node") && contains(start, "op:")) return FileFormat::GraphDef;
  if (has_message("layer") || has_message("layers"))
    refuse("a Caffe network, which nncc does not read", kFromSource);
  if (contains(start, "model_checkpoint_path:"))
    refuse("a list of TensorFlow checkpoints", kFromCheckpoint);
  refuse("a text file, and no model", kFromSource);
}

/// The top-level fields of a protocol buffer, as far as they can be read.
struct Fields {
  std::set<uint32_t> numbers;
  std::set<uint32_t> blocks;
  bool is_whole = false;
};

Fields scan_fields(std::string_view content) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  Fields fields;
  while (!(fields.is_whole = stream.ExpectAtEnd())) {
    const uint32_t tag = stream.ReadTag();
    const bool is_block = tag % 8 == 2;
    if (tag == 0 || (!is_block && tag % 8 != 0)) break;
    (is_block ? fields.blocks : fields.numbers).insert(tag / 8);
    uint64_t value = 0;
    if (!stream.ReadVarint64(&value)) break;
    if (is_block && (value > INT_MAX || !stream.Skip(static_cast<int>(value)))) break;
  }
  return fields;
}

// Field numbers in each format's top-level message.
constexpr uint32_t kOnnxGraph = 7;
constexpr uint32_t kCaffeLayer = 100;
constexpr uint32_t kFirstCoreMlModel = 200;

/// A GraphDef starts with a node, and that with its name and then its operator. That also holds if
/// the file is cut off.
bool starts_with_node(std::string_view content) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  const auto block = [&](uint32_t field, int& length) {
    return stream.ReadTag() == field * 8 + 2 && stream.ReadVarintSizeAsInt(&length);
  };
  int length = 0;
  std::string op;
  int node_length = 0;
  return block(1, node_length) && block(1, length) && stream.Skip(length) && block(2, length) &&
         stream.ReadString(&op, length) &&
         std::ranges::all_of(op, [](unsigned char c) { return std::isgraph(c) != 0; });
}

[[noreturn]] void refuse_protobuf(std::string_view content, const Fields& fields) {
  require(content.size() <= INT_MAX,
          "the file is larger than the 2 GiB that a protocol buffer can be");
  const bool starts_with_version = fields.numbers.contains(1);
  if (fields.is_whole) {
    if (fields.blocks.contains(kCaffeLayer))
      refuse("a Caffe model, which nncc does not read", kFromSource);
    if (starts_with_version &&
        fields.blocks.lower_bound(kFirstCoreMlModel) != fields.blocks.end()) {
      refuse("a Core ML model, which nncc does not read", kFromSource);
    }
    // It starts with the definitions of its operators, most of which have an attribute "T".
    if (fields.blocks.contains(1) && fields.blocks.contains(2) &&
        contains(content.substr(0, 4096), "\x0a\x01T"))
      refuse(kMetaGraph, kFromCheckpoint);
    if (fields.blocks.contains(1)) refuse("a Caffe model, which nncc does not read", kFromSource);
    if (fields.numbers.contains(2) && fields.blocks.contains(9)) {
      refuse("an ONNX tensor, not a model", "give nncc the .onnx file");
    }
  }
  if (starts_with_version)
    refuse("the start of an ONNX model, but it is cut off or damaged", kDownloadAgain);
  refuse("not an ONNX, TensorFlow or TFLite model", kFromSource);
}

}  // namespace

bool is_text(std::string_view content) {
  return std::ranges::none_of(content.substr(0, 2048),
                              [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; });
}

FileFormat detect_format(std::string_view content) {
  if (content.empty()) refuse("an empty file", kDownloadAgain);
  if (content.starts_with(kGraphTextHeader)) return FileFormat::GraphText;
  // First, because some signatures lie at offsets where a model may hold any bytes.
  const Fields fields = scan_fields(content.substr(0, INT_MAX));
  if (fields.is_whole && fields.blocks.contains(kOnnxGraph) && !fields.blocks.contains(1))
    return FileFormat::Onnx;
  if (is_tflite(content)) return FileFormat::TFLite;
  if (starts_with_node(content.substr(0, INT_MAX))) return FileFormat::GraphDef;
  // Its schema's version, which is 1, and then a graph.
  const bool is_core_ml = fields.blocks.lower_bound(kFirstCoreMlModel) != fields.blocks.end();
  if (content.starts_with("\x08\x01\x12") && !is_core_ml) return FileFormat::SavedModel;
  for (const Signature& signature : kSignatures) {
    if (content.size() >= signature.offset &&
        content.substr(signature.offset).starts_with(signature.bytes)) {
      refuse(signature.what, signature.hint);
    }
  }
  if (is_text(content)) return detect_text(content);
  refuse_protobuf(content, fields);
}

std::optional<FrameworkFormat> detect_framework_format(const Path& file) {
  constexpr int64_t kHeadBytes = 9;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored) || size_of_file(file) < kHeadBytes)
    return std::nullopt;
  const std::string head = read_file_part(file, 0, kHeadBytes);
  // Its first four bytes are an offset, which may look like anything.
  if (is_tflite(head)) return std::nullopt;
  if (head.starts_with(kZipStart)) return detect_archive(file);
  if (head.starts_with("\x89HDF\r\n")) return kHdf5;
  if (head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return kPickle;
  if (file.extension() == ".py") return kPythonSource;
  return std::nullopt;
}

}  // namespace nncc
