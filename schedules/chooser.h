#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/types/split.h"
#include "support/integers.h"

namespace nncc {

/// What a choice changes. Plans can share their weights if they agree on all that affect packing.
enum class Affects : uint8_t { CodeOnly, Packing };

/// One decision of a schedule.
struct Choice {
  std::string name;
  /// Sorted and never empty. They may depend on earlier choices.
  Ints options;
  /// What the model of the CPU would take, given the earlier choices.
  int64_t preferred = 0;
  int64_t value = 0;
  Affects affects = Affects::CodeOnly;
};

/// A template declares its search space by asking for its choices in turn. A policy answers, and
/// its answer is moved to the nearest option, so no policy can lead to an illegal schedule.
class Chooser {
 public:
  using Policy = std::function<int64_t(const Choice&)>;

  /// Takes every preferred option: the default schedule.
  Chooser() = default;
  explicit Chooser(Policy policy) : policy_(std::move(policy)) {}
  /// Takes the named values, and the preferred option where there is none.
  static Chooser replaying(std::map<std::string, int64_t> values);

  /// `preferred` is always among the options.
  int64_t choose(std::string name, Ints options, int64_t preferred,
                 Affects affects = Affects::CodeOnly);
  bool flag(std::string name, bool preferred, Affects affects = Affects::CodeOnly);
  Split split(std::string name, const Dim& extent, FactorRange range, int64_t preferred,
              Affects affects = Affects::CodeOnly);

  const std::vector<Choice>& choices() const { return choices_; }

 private:
  Policy policy_;
  std::vector<Choice> choices_;
};

}  // namespace nncc
