#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nncc {

/// `text` as valid UTF-8 with no control characters: other bytes become \xNN.
std::string printable(std::string_view text);

/// A name from a model or a user, printable and in single quotes, for messages.
std::string in_quotes(std::string_view name);

/// Up to `limit` names in quotes, then how many more there are.
std::string list_names(const std::vector<std::string>& names, size_t limit = 8);

/// "Erf (1 node), Loop (2 nodes)".
std::string list_node_counts(const std::map<std::string, int64_t>& counts);

/// `text` as one word of a shell command that a user can paste.
std::string shell_word(std::string_view text);

/// "812 B", "3.4 KiB", "97.5 MiB".
std::string format_bytes(int64_t bytes);

std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Empty unless the whole of `text` is a decimal integer in range.
std::optional<int64_t> parse_integer(std::string_view text);

/// Up to three of `candidates` that are spelled most like `word`.
std::vector<std::string> nearest_words(std::string_view word,
                                       const std::vector<std::string>& candidates);

}  // namespace nncc
