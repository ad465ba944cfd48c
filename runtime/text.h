#pragma once

#include <stddef.h>
#include <stdint.h>

namespace nncc::runtime {

inline bool starts_with(const char* text, const char* start) {
  while (*start != '\0' && *text == *start) ++text, ++start;
  return *start == '\0';
}

/// Reads digits and the character after them. 0 if there are none, as in "max" and "-1".
inline int64_t take_number(const char*& text) {
  int64_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = number * 10 + (*text - '0');
  if (*text != '\0') ++text;
  return number;
}

/// A string in a fixed buffer, which drops what does not fit.
template <size_t kCapacity>
class Text {
 public:
  Text& operator<<(char c) {
    if (length_ + 1 < kCapacity) characters_[length_++] = c;
    characters_[length_] = '\0';
    return *this;
  }

  Text& operator<<(const char* text) {
    while (*text != '\0') *this << *text++;
    return *this;
  }

  Text& operator<<(int64_t number) {
    if (number < 0) *this << '-';
    const auto bits = static_cast<uint64_t>(number);
    append_digits(number < 0 ? 0 - bits : bits);
    return *this;
  }

  Text& truncate(size_t length) {
    characters_[length_ = length] = '\0';
    return *this;
  }

  size_t length() const { return length_; }
  const char* c_str() const { return characters_; }

 private:
  void append_digits(uint64_t number) {
    if (number >= 10) append_digits(number / 10);
    *this << static_cast<char>('0' + number % 10);
  }

  char characters_[kCapacity] = {};
  size_t length_ = 0;
};

}  // namespace nncc::runtime
