#include "frontends/tensorflow/formats/checkpoint.h"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <array>
#include <bit>

#include "compiler/support/text.h"
#include "frontends/weights.h"

namespace nncc::tensorflow {
namespace {

constexpr const char* kCopyAgain = "download or copy the SavedModel's folder again";

/// CRC-32C, rotated and offset as LevelDB and TensorFlow store it.
uint32_t masked_checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = table[byte] / 2 ^ (table[byte] % 2 * 0x82f63b78U);
    }
    return table;
  }();
  uint32_t sum = ~0U;
  for (const unsigned char byte : bytes) sum = kTable[(sum ^ byte) % 256] ^ (sum >> 8U);
  return std::rotr(~sum, 15) + 0xa282ead8U;
}

std::string big_endian(uint64_t value, int length) {
  std::string bytes;
  for (int i = length - 1; i >= 0; --i) bytes += static_cast<char>(value >> (8U * i));
  return bytes;
}

/// In TensorFlow's order-preserving code, a number of n bytes starts with n bits that are not its
/// sign.
std::string ordered_code(int64_t value) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  const int length = static_cast<int>(std::bit_width(magnitude)) / 7 + 1;
  require(length <= 8, "the extent {} is out of range", value);
  const uint64_t header = ((uint64_t{1} << length) - 1) << (7U * length);
  return big_endian(static_cast<uint64_t>(value) ^ header, length);
}

/// The key of one part of a partitioned variable: a zero, the name, the rank, and each extent.
std::string key_of_part(const std::string& name, const std::string& part) {
  const std::vector<std::string> extents = split(split(part, " ").back(), ":");
  std::string key = '\0' + name + std::string("\0\1\1", 3) + static_cast<char>(extents.size());
  for (const std::string& extent : extents) {
    // "-" is the whole axis.
    const std::vector<std::string> numbers = split(extent, ",");
    key += ordered_code(parse_integer(numbers.front()).value_or(0)) +
           ordered_code(parse_integer(numbers.back()).value_or(-1));
  }
  return key;
}

}  // namespace

bool has_sound_footer(std::string_view index) {
  constexpr int kFooterBytes = 48;
  if (index.size() < kFooterBytes) return false;
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(index.data() + index.size() - kFooterBytes), kFooterBytes);
  // The offset and the length of two blocks.
  for (int i = 0; i < 4; ++i) {
    uint64_t number = 0;
    if (!stream.ReadVarint64(&number) || number > index.size()) return false;
  }
  return true;
}

Checkpoint::Checkpoint(Path prefix) : prefix_(std::move(prefix)) {
  const std::string path = prefix_.string() + ".index";
  const auto check = [&](bool is_right) {
    if (!is_right) throw UserError(in_quotes(path) + " is cut off or damaged", kCopyAgain);
  };
  const int64_t size = size_of_file(path);
  check(has_sound_footer(read_file(path)));
  leveldb::RandomAccessFile* opened_file = nullptr;
  check(leveldb::Env::Default()->NewRandomAccessFile(path, &opened_file).ok());
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened_file);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened_table = nullptr;
  check(leveldb::Table::Open(options, file.get(), size, &opened_table).ok());
  const std::unique_ptr<leveldb::Table> table(opened_table);
  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(reading));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    if (!entry->key().empty()) {
      check(entries_[entry->key().ToString()].ParseFromString(entry->value().ToString()));
      continue;
    }
    proto::BundleHeader header;
    check(header.ParseFromString(entry->value().ToString()));
    require(header.endianness() == 0, "a checkpoint from a big-endian machine is not supported");
    shards_ = header.num_shards();
  }
  check(entry->status().ok());
}

const proto::BundleEntry& Checkpoint::entry_of(const std::string& key,
                                               const std::string& name) const {
  const auto found = entries_.find(key);
  require(found != entries_.end(),
          "the checkpoint does not have {} in the parts that the graph asks for", in_quotes(name));
  return found->second;
}

Tensor Checkpoint::read_entry(const proto::BundleEntry& entry, const std::string& name) const {
  const DType dtype = decode_dtype(entry.dtype());
  const Path path =
      fmt::format("{}.data-{:05}-of-{:05}", prefix_.string(), entry.shard_id(), shards_);
  const bool fits = entry.offset() >= 0 && entry.size() >= 0 &&
                    checked_add(entry.offset(), entry.size()) <= size_of_file(path);
  std::string bytes = fits ? read_weights(path, entry.offset(), entry.size()) : "";
  if (!fits || masked_checksum(bytes) != entry.crc32c()) {
    throw UserError(fmt::format("{} is cut off or damaged, where it holds {}",
                                in_quotes(path.string()), in_quotes(name)),
                    kCopyAgain);
  }
  return {dtype, decode_sizes(entry.shape()), std::move(bytes)};
}

Tensor Checkpoint::read(const std::string& name, const std::string& part) const {
  const proto::BundleEntry& whole = entry_of(name, name);
  if (!whole.slices().empty()) return read_entry(entry_of(key_of_part(name, part), name), name);
  // A "part" that is all of a variable is stored as any other.
  const Tensor tensor = read_entry(whole, name);
  const std::vector<std::string> extents = split(split(part, " ").back(), ":");
  for (size_t axis = 0; axis < extents.size() && !part.empty(); ++axis) {
    require(
        extents.size() == tensor.sizes().size() &&
            (extents[axis] == "-" || extents[axis] == fmt::format("0,{}", tensor.sizes()[axis])),
        "the checkpoint does not have {} in the parts that the graph asks for", in_quotes(name));
  }
  return tensor;
}

}  // namespace nncc::tensorflow
