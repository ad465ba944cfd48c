#pragma once

#include "frontends/tensorflow/formats/protos.h"
#include "support/files.h"

namespace nncc::tensorflow {

/// LevelDB allocates what the footer of a table claims, and that has no checksum.
bool has_sound_footer(std::string_view index);

/// A tensor bundle: an index, which is a LevelDB table, and files of data. Any damage is a
/// UserError.
class Checkpoint {
 public:
  /// `prefix` is the index's path without ".index".
  explicit Checkpoint(Path prefix);

  bool has(const std::string& name) const { return entries_.contains(name); }
  /// `part` is as RestoreV2 takes it: empty for the whole, or like "10 4 0,5:-".
  Tensor read(const std::string& name, const std::string& part) const;

 private:
  const proto::BundleEntry& entry_of(const std::string& key) const;
  Tensor read_entry(const proto::BundleEntry& entry, const std::string& name) const;

  Path prefix_;
  int64_t shards_ = 1;
  std::map<std::string, proto::BundleEntry> entries_;
};

}  // namespace nncc::tensorflow
