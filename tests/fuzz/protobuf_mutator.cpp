#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <leveldb/env.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include "frontends/onnx/operators.h"
#include "frontends/tensorflow/formats/checkpoint.h"
#include "frontends/tensorflow/operators.h"
#include "tests/fuzz/fuzz.h"

namespace nncc::fuzz {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Names = std::vector<std::string>;

/// Changes one field of one message within another.
class FieldMutator {
 public:
  FieldMutator(pb::Message& root, const Names& operators, Dice& dice)
      : operators_(operators), dice_(dice) {
    collect(root);
  }

  void run() {
    // By type first, or the many dimensions of a shape would get most of the changes.
    const auto type = std::next(messages_.begin(), static_cast<int>(dice_.below(messages_.size())));
    pb::Message& message = *dice_.pick(type->second);
    const pb::Reflection& reflection = *message.GetReflection();
    std::vector<const Field*> present;
    reflection.ListFields(message, &present);
    const pb::Descriptor& descriptor = *message.GetDescriptor();
    if (descriptor.field_count() == 0) return;
    const Field* const field = present.empty() || dice_.one_in(6)
                                   ? descriptor.field(index_below(descriptor.field_count()))
                                   : dice_.pick(present);
    if (dice_.one_in(16)) return reflection.ClearField(&message, field);
    if (!field->is_repeated()) return assign(message, field, kSingle);
    const int size = reflection.FieldSize(message, field);
    if (size == 0 || dice_.one_in(4)) return assign(message, field, kAppended);
    if (dice_.one_in(2)) return assign(message, field, index_below(size));
    reflection.SwapElements(&message, field, index_below(size), size - 1);
    if (dice_.one_in(2)) reflection.RemoveLast(&message, field);
  }

 private:
  static constexpr int kSingle = -1;
  static constexpr int kAppended = -2;

  int index_below(int count) { return static_cast<int>(dice_.below(count)); }

  void collect(pb::Message& message) {
    messages_[message.GetTypeName()].push_back(&message);
    const pb::Reflection& reflection = *message.GetReflection();
    std::vector<const Field*> fields;
    reflection.ListFields(message, &fields);
    for (const Field* field : fields) {
      const bool is_list = field->is_repeated();
      for (int i = 0; i < (is_list ? reflection.FieldSize(message, field) : 1); ++i) {
        if (field->type() == Field::TYPE_MESSAGE) {
          collect(is_list ? *reflection.MutableRepeatedMessage(&message, field, i)
                          : *reflection.MutableMessage(&message, field));
        } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
          words_.push_back(is_list ? reflection.GetRepeatedString(message, field, i)
                                   : reflection.GetString(message, field));
        }
      }
    }
  }

  std::string text_for(const pb::Message& message, const Field* field) {
    if (field->name() == "op" || field->name() == "op_type") return dice_.pick(operators_);
    if (field->name() == "raw_data" || field->name() == "tensor_content") {
      std::string bytes = message.GetReflection()->GetString(message, field);
      dice_.change_element(bytes);
      return bytes;
    }
    const std::string word = dice_.pick(words_);
    if (dice_.one_in(8)) return std::to_string(dice_.integer(0));
    if (dice_.one_in(8)) return fmt::format("{}:{}", word, dice_.below(3));
    return dice_.one_in(16) ? '^' + word : word;
  }

  /// Makes it a copy of another of its type. Those of earlier inputs bring new attributes.
  void copy_into(pb::Message& target) {
    constexpr size_t kMostDonors = 4096;
    static std::map<std::string, Names> donors;
    Names& earlier = donors[target.GetTypeName()];
    if (const auto own = messages_.find(target.GetTypeName()); own != messages_.end()) {
      const std::string one = dice_.pick(own->second)->SerializeAsString();
      (earlier.size() < kMostDonors ? earlier.emplace_back() : dice_.pick(earlier)) = one;
      if (dice_.one_in(2)) return static_cast<void>(target.ParseFromString(one));
    }
    if (!earlier.empty()) target.ParseFromString(dice_.pick(earlier));
  }

  void assign(pb::Message& message, const Field* field, int index) {
    using Reflection = pb::Reflection;
    const Reflection& reflection = *message.GetReflection();
    const auto store = [&](auto set, auto add, auto set_at, auto value) {
      if (index == kSingle) return (reflection.*set)(&message, field, value);
      if (index == kAppended) return (reflection.*add)(&message, field, value);
      (reflection.*set_at)(&message, field, index, value);
    };
    const int64_t number = dice_.integer(0);
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return store(&Reflection::SetInt32, &Reflection::AddInt32, &Reflection::SetRepeatedInt32,
                     static_cast<int32_t>(dice_.one_in(2) ? index_below(18) : number));
      case Field::CPPTYPE_INT64:
        return store(&Reflection::SetInt64, &Reflection::AddInt64, &Reflection::SetRepeatedInt64,
                     number);
      case Field::CPPTYPE_UINT32:
        return store(&Reflection::SetUInt32, &Reflection::AddUInt32, &Reflection::SetRepeatedUInt32,
                     static_cast<uint32_t>(number));
      case Field::CPPTYPE_UINT64:
        return store(&Reflection::SetUInt64, &Reflection::AddUInt64, &Reflection::SetRepeatedUInt64,
                     static_cast<uint64_t>(number));
      case Field::CPPTYPE_FLOAT:
        return store(&Reflection::SetFloat, &Reflection::AddFloat, &Reflection::SetRepeatedFloat,
                     static_cast<float>(dice_.real()));
      case Field::CPPTYPE_DOUBLE:
        return store(&Reflection::SetDouble, &Reflection::AddDouble, &Reflection::SetRepeatedDouble,
                     dice_.real());
      case Field::CPPTYPE_BOOL:
        return store(&Reflection::SetBool, &Reflection::AddBool, &Reflection::SetRepeatedBool,
                     dice_.one_in(2));
      case Field::CPPTYPE_ENUM:
        return store(&Reflection::SetEnum, &Reflection::AddEnum, &Reflection::SetRepeatedEnum,
                     field->enum_type()->value(index_below(field->enum_type()->value_count())));
      case Field::CPPTYPE_STRING: {
        const std::string text = text_for(message, field);
        if (index == kSingle) return reflection.SetString(&message, field, text);
        if (index == kAppended) return reflection.AddString(&message, field, text);
        return reflection.SetRepeatedString(&message, field, index, text);
      }
      case Field::CPPTYPE_MESSAGE:
        // Setting one member of a oneof frees the other, which is among the collected messages.
        if (field->containing_oneof() != nullptr) messages_.clear();
        if (index == kSingle) return copy_into(*reflection.MutableMessage(&message, field));
        if (index == kAppended) return copy_into(*reflection.AddMessage(&message, field));
        return copy_into(*reflection.MutableRepeatedMessage(&message, field, index));
    }
  }

  const Names& operators_;
  Dice& dice_;
  /// By type.
  std::map<std::string, std::vector<pb::Message*>> messages_;
  Names words_ = {""};
};

bool mutate_message(const pb::Message& kind, std::string& content, const Names& operators,
                    Dice& dice) {
  const pb::LogSilencer silence;
  const std::unique_ptr<pb::Message> message(kind.New());
  if (!message->ParseFromString(content)) return false;
  FieldMutator(*message, operators, dice).run();
  return message->SerializeToString(&content);
}

/// ONNX's generated classes have no reflection.
struct OnnxSchema {
  pb::DescriptorPool pool;
  pb::DynamicMessageFactory factory;
  const pb::Message* model = nullptr;

  OnnxSchema() {
    pb::FileDescriptorSet files;
    files.ParseFromString(read_file(NNCC_ONNX_DESCRIPTORS));
    model =
        factory.GetPrototype(pool.BuildFile(files.file(0))->FindMessageTypeByName("ModelProto"));
  }
};

const Names& tensorflow_operators() {
  static const Names all = [] {
    Names names = {"Const",      "Enter",       "IdentityN",       "If",
                   "LoopCond",   "Merge",       "NextIteration",   "NoOp",
                   "Switch",     "Placeholder", "PartitionedCall", "QueueDequeueManyV2",
                   "DecodeWav",  "Mfcc",        "RandomUniform",   "AudioSpectrogram",
                   "VariableV2", "Assign",      "ParseExample",    "IteratorGetNext"};
    for (const auto& [name, row] : tensorflow::operators_of(false)) names.push_back(name);
    return names;
  }();
  return all;
}

struct FileInMemory : leveldb::RandomAccessFile, leveldb::WritableFile {
  std::string bytes;

  leveldb::Status Read(uint64_t offset, size_t length, leveldb::Slice* result,
                       char*) const override {
    const std::string_view part =
        std::string_view(bytes).substr(std::min(offset, bytes.size()), length);
    *result = {part.data(), part.size()};
    return {};
  }
  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes += data.ToString();
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }
};

}  // namespace

bool mutate_onnx(std::string& content, Dice& dice) {
  static const Names operators = [] {
    Names names;
    for (const auto& group : onnx_import::operator_groups()) {
      for (const auto& row : group.operators) names.emplace_back(row.name);
    }
    return names;
  }();
  static const OnnxSchema schema;
  return mutate_message(*schema.model, content, operators, dice);
}

bool mutate_graph_def(std::string& content, Dice& dice) {
  return mutate_message(tensorflow::proto::Graph(), content, tensorflow_operators(), dice);
}

bool mutate_saved_model(std::string& content, Dice& dice) {
  return mutate_message(tensorflow::proto::SavedModel(), content, tensorflow_operators(), dice);
}

/// Its blocks have checksums, so the table is written anew.
bool mutate_bundle_index(std::string& content, Dice& dice) {
  if (!tensorflow::has_sound_footer(content)) return false;
  FileInMemory before;
  before.bytes = content;
  leveldb::Options options;
  options.paranoid_checks = true;
  options.compression = leveldb::kNoCompression;
  leveldb::Table* opened = nullptr;
  if (!leveldb::Table::Open(options, &before, content.size(), &opened).ok()) return false;
  const std::unique_ptr<leveldb::Table> table(opened);
  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(reading));
  std::vector<std::pair<std::string, std::string>> entries;
  for (entry->SeekToFirst(); entry->Valid(); entry->Next())
    entries.emplace_back(entry->key().ToString(), entry->value().ToString());
  if (entries.empty()) return false;

  auto& [key, value] = dice.pick(entries);
  if (key.empty()) mutate_message(tensorflow::proto::BundleHeader(), value, {""}, dice);
  if (!key.empty()) mutate_message(tensorflow::proto::BundleEntry(), value, {""}, dice);
  FileInMemory after;
  leveldb::TableBuilder builder(options, &after);
  for (const auto& [name, bytes] : entries) builder.Add(name, bytes);
  builder.Finish();
  content = after.bytes;
  return true;
}

}  // namespace nncc::fuzz
