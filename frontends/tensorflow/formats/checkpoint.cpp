#include "frontends/tensorflow/formats/checkpoint.h"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <algorithm>
#include <array>
#include <bit>

#include "frontends/messages.h"
#include "frontends/weights.h"
#include "support/text.h"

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
  const int length = std::bit_width(magnitude) / 7 + 1;
  require(length <= 8, "the extent {} is out of range", value);
  const uint64_t header = ((uint64_t{1} << length) - 1) << (7U * length);
  return big_endian(static_cast<uint64_t>(value) ^ header, length);
}

/// A part of a variable. A length of -1 is the whole axis.
struct Box {
  Ints starts;
  Ints lengths;

  /// With the lengths spelled out, and checked.
  Box within(const Ints& sizes) const {
    Box box = *this;
    require(starts.size() == sizes.size(), "a part has another rank than the whole");
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (lengths[axis] == -1) box.lengths[axis] = sizes[axis];
      require(starts[axis] >= 0 && box.lengths[axis] >= 0 &&
                  box.lengths[axis] <= sizes[axis] - starts[axis],
              "a part lies outside of the whole");
    }
    return box;
  }

  Box shared_with(const Box& other) const {
    Box box;
    for (size_t axis = 0; axis < starts.size(); ++axis) {
      box.starts.push_back(std::max(starts[axis], other.starts[axis]));
      const int64_t end =
          std::min(starts[axis] + lengths[axis], other.starts[axis] + other.lengths[axis]);
      box.lengths.push_back(std::max<int64_t>(end - box.starts[axis], 0));
    }
    return box;
  }

  /// The number in this box of the element that has the number `index` in `inner`.
  int64_t locate(const Box& inner, int64_t index) const {
    int64_t number = 0;
    int64_t stride = 1;
    for (size_t axis = starts.size(); axis-- > 0;) {
      number += (inner.starts[axis] - starts[axis] + index % inner.lengths[axis]) * stride;
      index /= inner.lengths[axis];
      stride *= lengths[axis];
    }
    return number;
  }
};

/// As RestoreV2 takes it.
Box parse_box(const std::string& part, const Ints& sizes) {
  if (part.empty()) return {Ints(sizes.size(), 0), sizes};
  Box box;
  for (const std::string& extent : split(split(part, " ").back(), ":")) {
    // "-" is the whole axis.
    const std::vector<std::string> numbers = split(extent, ",");
    box.starts.push_back(parse_integer(numbers.front()).value_or(0));
    box.lengths.push_back(parse_integer(numbers.back()).value_or(-1));
  }
  return box.within(sizes);
}

Box decode_box(const proto::BundleEntry::Slice& slice) {
  Box box;
  for (const auto& extent : slice.extent()) {
    box.starts.push_back(extent.start());
    box.lengths.push_back(extent.has_length() ? extent.length() : -1);
  }
  return box;
}

/// The key of one part of a variable: a zero, the name, the rank, and each extent.
std::string key_of_part(const std::string& name, const Box& box) {
  std::string key = '\0' + name + std::string("\0\1\1", 3) + static_cast<char>(box.starts.size());
  for (size_t axis = 0; axis < box.starts.size(); ++axis)
    key += ordered_code(box.starts[axis]) + ordered_code(box.lengths[axis]);
  return key;
}

/// A variable that is put together from the parts that the checkpoint has.
class Assembly {
 public:
  Assembly(DType dtype, Box box) : dtype_(dtype), box_(std::move(box)) {}

  bool needs(const Box& part) const { return product(box_.shared_with(part).lengths) > 0; }

  void add(const Box& part, const Tensor& values) {
    require(values.dtype() == dtype_ && values.sizes() == part.lengths,
            "a part has another type or shape than its index says");
    parts_.emplace_back(part, values);
    covered_ = checked_add(covered_, product(box_.shared_with(part).lengths));
  }

  Tensor finish() const {
    const int64_t count = product(box_.lengths);
    require(covered_ == count, "its parts leave gaps or overlap");
    const int64_t width = byte_size(dtype_);
    std::string bytes(count * width, '\0');
    std::vector<bool> is_set(count);
    for (const auto& [part, values] : parts_) {
      const Box shared = box_.shared_with(part);
      const int64_t row = shared.lengths.empty() ? 1 : shared.lengths.back();
      for (int64_t index = 0, end = product(shared.lengths); index < end; index += row) {
        const int64_t place = box_.locate(shared, index);
        const auto flags = is_set.begin() + place;
        require(std::find(flags, flags + row, true) == flags + row, "its parts overlap");
        std::fill_n(flags, row, true);
        values.bytes().copy(&bytes[place * width], row * width, part.locate(shared, index) * width);
      }
    }
    return {dtype_, box_.lengths, std::move(bytes)};
  }

 private:
  DType dtype_;
  Box box_;
  std::vector<std::pair<Box, Tensor>> parts_;
  int64_t covered_ = 0;
};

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
    require(header.version().min_consumer() <= 1, "its checkpoint is of a later version than 1");
    shards_ = header.num_shards();
  }
  check(entry->status().ok());
}

const proto::BundleEntry& Checkpoint::entry_of(const std::string& key) const {
  const auto found = entries_.find(key);
  require(found != entries_.end(), "a part of it is missing");
  check_fields_are_known(found->second, "its entry");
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
  return in_context(in_quotes(name) + " in the checkpoint", [&] {
    const proto::BundleEntry& whole = entry_of(name);
    if (whole.slices().empty() && part.empty()) return read_entry(whole, name);
    const DType dtype = decode_dtype(whole.dtype());
    const Ints sizes = decode_sizes(whole.shape());
    check_limits({dtype, to_shape(sizes)});
    // The parts that were saved need not be those that the graph asks for.
    Assembly assembly(dtype, parse_box(part, sizes));
    if (whole.slices().empty()) assembly.add(parse_box("", sizes), read_entry(whole, name));
    for (const proto::BundleEntry::Slice& slice : whole.slices()) {
      const Box stored = decode_box(slice);
      if (assembly.needs(stored.within(sizes)))
        assembly.add(stored.within(sizes), read_entry(entry_of(key_of_part(name, stored)), name));
    }
    return assembly.finish();
  });
}

}  // namespace nncc::tensorflow
