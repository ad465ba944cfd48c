#pragma once

namespace nncc {

/// The entry for `key`, or one that is default-constructed.
template <typename Map>
const auto& find_or_empty(const Map& map, const typename Map::key_type& key) {
  static const typename Map::mapped_type empty{};
  const auto found = map.find(key);
  return found != map.end() ? found->second : empty;
}

}  // namespace nncc
