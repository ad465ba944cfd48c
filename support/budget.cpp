#include "support/budget.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

/// What any model may spend, and how much more for each of its bytes.
struct Allowance {
  double base;
  double per_byte;

  double of(double model_bytes) const { return base + per_byte * model_bytes; }
};

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// So small that a run which is slow or large has found work that nothing pays for.
constexpr Allowance kNodes{10'000, 0};
constexpr Allowance kConstantBytes{0x1p22, 0};
constexpr Allowance kTerms{0x1p21, 0};
#else
constexpr Allowance kNodes{100'000, 8};
constexpr Allowance kConstantBytes{0x1p32, 16};
constexpr Allowance kTerms{0x1p35, 256};
#endif
constexpr double kMostNodes = 5'000'000;

/// What takes about as long, or as much memory, as a node.
constexpr double kBytesPerNode = 1024;
constexpr double kListEntriesPerNode = 16;

thread_local Budget* current = nullptr;

}  // namespace

void check_nesting(int depth) {
  require(depth <= kMaxNesting, "its calls, loops and branches are nested more than {} deep",
          kMaxNesting);
}

Budget::Budget(int64_t model_bytes)
    : outer_(std::exchange(current, this)), model_bytes_(static_cast<double>(model_bytes)) {}

Budget::~Budget() { current = outer_; }

void Budget::add_file(const std::string& path, int64_t bytes) {
  if (current != nullptr && current->files_.insert(path).second)
    current->model_bytes_ += static_cast<double>(bytes);
}

void Budget::spend_on_nodes(int64_t count, int64_t bytes) {
  if (current == nullptr) return;
  const double limit = std::min(kNodes.of(current->model_bytes_), kMostNodes);
  current->nodes_ += static_cast<double>(count) + static_cast<double>(bytes) / kBytesPerNode;
  require(current->nodes_ <= limit,
          "with its calls, loops and branches spelled out, the model has more than {:.0f} nodes, "
          "the limit for its size",
          limit);
}

void Budget::spend_on_list(int64_t length) {
  require(length <= kMaxListLength, "a list has {} entries, and the limit is {}", length,
          kMaxListLength);
  spend_on_nodes(std::llround(static_cast<double>(length) / kListEntriesPerNode));
}

void Budget::spend_on_constant(int64_t bytes, double terms) {
  if (current == nullptr) return;
  const auto spend = [](double& spent, double amount, double limit, const auto& describe) {
    // What is refused is not made, and a branch that is never taken may have asked for it.
    if (spent + amount > limit) {
      throw UserError(fmt::format("the model's constants take more than {}, the limit for its size",
                                  describe(limit)),
                      "make a large constant an input, with --input NAME");
    }
    spent += amount;
  };
  spend(current->constant_bytes_, static_cast<double>(bytes),
        kConstantBytes.of(current->model_bytes_),
        [](double limit) { return format_bytes(static_cast<int64_t>(limit)); });
  spend(current->terms_, terms, kTerms.of(current->model_bytes_),
        [](double limit) { return fmt::format("{:.1e} operations to compute", limit); });
}

}  // namespace nncc
