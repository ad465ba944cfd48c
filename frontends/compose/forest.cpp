#include "frontends/compose/forest.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "compiler/irregular/forest.h"
#include "support/budget.h"

namespace nncc::compose {
namespace {

using irregular::Update;

template <typename T>
Tensor tensor_of(DType dtype, const Ints& sizes, const std::vector<T>& elements) {
  return {dtype, sizes,
          std::string(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T))};
}

/// Lays trees out as irregular/forest.h reads them.
template <typename Real, typename Key>
class Tables {
 public:
  explicit Tables(const Trees& source) : source_(source) {
    for (const int64_t root : source.roots) add_tree(root);
    // Any leaf can then be read as widely as any tree is.
    values_.resize(values_.size() + source.targets);
  }

  Values operands(Builder& builder, DType dtype) const {
    return {builder.constant(tensor_of(DType::Int32, {std::ssize(trees_), 4}, trees_)),
            builder.constant(tensor_of(sizeof(Key) == 4 ? DType::UInt32 : DType::UInt64,
                                       {std::ssize(nodes_), 4}, nodes_)),
            builder.constant(tensor_of(dtype, {std::ssize(values_)}, values_))};
  }

 private:
  using Node = irregular::TreeNode<Key>;
  static constexpr Key kNan = 0;
  /// No number has this key, or a lower one.
  static constexpr Key kBelowAll = 1;

  /// The first key and the last.
  using Arc = std::pair<Key, Key>;
  /// A key on any of the arcs goes to `inside`.
  struct Fork {
    std::vector<Arc> arcs;
    int64_t inside = 0;
    int64_t outside = 0;
  };
  /// Where a node of the source goes. It has a copy beside the sibling of each parent.
  struct Places {
    int64_t waiting_parents = 0;
    int32_t depth = 0;
    std::vector<Key> slots;
  };

  static Key last_key(double threshold, bool includes_it) {
    if (std::isnan(threshold)) return kBelowAll;
    const auto nearest = static_cast<Real>(threshold);
    return irregular::key_of<Key>(nearest) -
           (nearest < threshold || (includes_it && nearest == threshold) ? 0 : 1);
  }

  static Fork fork_of(const Decision& node) {
    const bool is_negated =
        node.test == Test::NotAmong || ((node.test == Test::AtLeast || node.test == Test::Above) &&
                                        !std::isnan(node.values.at(0)));
    const bool has_nan = node.test != Test::NotAmong && node.passes_nan != is_negated;
    Fork fork{{}, is_negated ? node.no : node.yes, is_negated ? node.yes : node.no};
    if (node.test != Test::Among && node.test != Test::NotAmong) {
      fork.arcs = {
          {has_nan ? kNan : kBelowAll,
           last_key(node.values.at(0), node.test == Test::AtMost || node.test == Test::Above)}};
      return fork;
    }
    for (const double member : node.values) {
      if (static_cast<Real>(member) == member)
        fork.arcs.emplace_back(last_key(member, true), last_key(member, true));
    }
    if (has_nan || fork.arcs.empty()) fork.arcs.emplace_back(has_nan ? kNan : kBelowAll, kBelowAll);
    return fork;
  }

  const Decision& at(int64_t number) const {
    require(number >= 0 && number < std::ssize(source_.nodes),
            "a tree leads to a node that it does not have");
    return source_.nodes[number];
  }

  Key new_slots(size_t count) {
    Budget::spend_on_constant(static_cast<int64_t>(count * sizeof(Node)));
    nodes_.resize(nodes_.size() + count);
    return static_cast<Key>(nodes_.size() - count);
  }

  /// Also finds the targets that its leaves have.
  std::map<int64_t, Places> count_parents(int64_t root, irregular::Tree& tree) const {
    std::map<int64_t, Places> places = {{root, {}}};
    int64_t first = source_.targets - 1;
    int64_t last = 0;
    for (Ints waiting = {root}; !waiting.empty();) {
      const Decision& node = at(waiting.back());
      waiting.pop_back();
      for (const auto& [target, weight] : node.weights) {
        require(target >= 0 && target < source_.targets, "a leaf has a weight for target {} of {}",
                target, source_.targets);
        first = std::min(first, target);
        last = std::max(last, target);
      }
      if (node.test == Test::Leaf) continue;
      for (const int64_t child : {node.yes, node.no}) {
        if (!places.contains(child)) waiting.push_back(child);
        ++places[child].waiting_parents;
      }
    }
    tree.first_target = static_cast<int32_t>(first);
    tree.targets = static_cast<int32_t>(std::max<int64_t>(last - first + 1, 1));
    return places;
  }

  void add_leaf(const Decision& leaf, const std::vector<Key>& slots, const irregular::Tree& tree) {
    constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
    const Update update = source_.update;
    const size_t start = values_.size();
    Budget::spend_on_constant(tree.targets * static_cast<int64_t>(sizeof(Real)));
    values_.resize(start + tree.targets,
                   update == Update::Add ? 0 : (update == Update::Min ? kInfinity : -kInfinity));
    for (const auto& [target, weight] : leaf.weights) {
      Real& total = values_[start + target - tree.first_target];
      const auto own = static_cast<Real>(weight);
      total = update == Update::Add
                  ? total + own
                  : (update == Update::Min ? std::min(total, own) : std::max(total, own));
    }
    for (const Key slot : slots) nodes_[slot] = {static_cast<Key>(start), ~Key{0}, 0, slot};
  }

  /// Level by level, so that the nodes that most rows pass share their cache lines.
  void add_tree(int64_t root) {
    irregular::Tree& tree = trees_.emplace_back(static_cast<int32_t>(new_slots(1)));
    std::map<int64_t, Places> places = count_parents(root, tree);
    places[root].slots = {static_cast<Key>(tree.root)};
    size_t done = 0;
    for (std::deque<int64_t> ready(places[root].waiting_parents == 0 ? 1 : 0, root); !ready.empty();
         ready.pop_front(), ++done) {
      const Decision& node = at(ready.front());
      Places own = std::move(places[ready.front()]);
      tree.depth = std::max(tree.depth, own.depth);
      if (node.test == Test::Leaf) {
        add_leaf(node, own.slots, tree);
        continue;
      }
      require(node.feature >= 0 && node.feature <= kMaxElements, "a tree tests feature {}",
              node.feature);
      const Fork fork = fork_of(node);
      for (const auto& [first, last] : fork.arcs) {
        const Key pair = new_slots(2);
        for (const Key slot : own.slots)
          nodes_[slot] = {first, last - first, static_cast<Key>(node.feature), pair};
        places[fork.inside].slots.push_back(pair);
        own.slots = {pair + 1};
        ++own.depth;
      }
      places[fork.outside].slots.push_back(own.slots[0]);
      for (const int64_t child : {fork.inside, fork.outside}) {
        places[child].depth = std::max(places[child].depth, own.depth);
        if (--places[child].waiting_parents == 0) ready.push_back(child);
      }
    }
    require(done == places.size(), "a tree has a cycle");
  }

  const Trees& source_;
  std::vector<irregular::Tree> trees_;
  std::vector<Node> nodes_;
  std::vector<Real> values_;
};

}  // namespace

Value walk_trees(Builder& builder, Value x, const Trees& trees) {
  const DType dtype = builder.dtype(x);
  require(!trees.roots.empty() && trees.targets >= 1, "it has {} trees and {} targets",
          trees.roots.size(), trees.targets);
  Budget::spend_on_list(trees.targets);
  for (const Decision& node : trees.nodes) {
    const Dim features = builder.shape(x).back();
    require(node.test == Test::Leaf || node.feature < features.value(),
            "a tree tests feature {}, and the input has {}", node.feature, features);
  }
  Values operands = dtype == DType::Float32
                        ? Tables<float, uint32_t>(trees).operands(builder, dtype)
                        : Tables<double, uint64_t>(trees).operands(builder, dtype);
  operands.insert(operands.begin(), x);
  return builder.add(op::Forest{trees.targets, trees.update}, operands);
}

}  // namespace nncc::compose
