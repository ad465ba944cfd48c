#include "frontends/compose/loop.h"

#include "frontends/compose/branches.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/trip_count.h"

namespace nncc::compose {
namespace {

/// The bound on a loop that needs none for its memory.
constexpr int64_t kEndless = int64_t{1} << 24;
/// With these, a counter stays within 32 bits.
constexpr int64_t kLargestStep = 32;
constexpr int64_t kLargestStart = int64_t{1} << 30;

/// Each is assumed until an iteration shows otherwise.
enum class Kind : uint8_t { Invariant, Counter, Carried };

struct Variable {
  Value initial;
  Kind kind = Kind::Invariant;
  /// Of a counter.
  Formula start;
  int64_t step = 0;
  /// For each axis whose size changes, the variable that holds it.
  std::map<int64_t, size_t> sizes;
  /// Of such a size: how much larger it may be after the first iteration.
  int64_t growth = 0;
};

struct Iteration {
  Value loop;
  Symbol symbol;
  Formula number;
  Formula when = 1;
  /// One for each variable.
  Values incoming;
  Values next;
  Values stacked;
};

/// Random numbers that are drawn while it lives depend on the iteration, and so stay in its loop.
class WithinIteration {
 public:
  WithinIteration(Builder& builder, const Formula& number) : builder_(builder) {
    builder.iterations().push_back(number);
  }
  WithinIteration(const WithinIteration&) = delete;
  WithinIteration& operator=(const WithinIteration&) = delete;
  ~WithinIteration() { builder_.iterations().pop_back(); }

 private:
  Builder& builder_;
};

class LoopMaker {
 public:
  LoopMaker(Builder& builder, const Loop& loop)
      : builder_(builder), loop_(loop), checks_(builder.check_count()), limit_(builder.limit()) {
    for (const Value initial : loop.initial) variables_.push_back({initial});
  }

  Values run() && {
    Iteration first = try_first();
    if (settle(first)) first = try_first();
    const Formula count = loop_.count.value_or(kEndless);
    if (first.when == 0 || count == 0 || (count == 1 && first.when == 1))
      return without_loop(first, first.when == 1 && count == 1);
    is_entered_ = first.when == 1;
    has_stacks_ = !first.stacked.empty();
    revise(first);
    for (;;) {
      choose_count();
      Iteration iteration = begin(count_);
      run_body(iteration, !is_exact_);
      if (revise(iteration)) continue;
      keep_stacked_sizes(iteration, first);
      return finish(iteration);
    }
  }

 private:
  Value scalar(const Formula& value) { return builder_.integers(DType::Int32, {}, {value}); }

  Values model_part(const Values& values) const {
    return {values.begin(), values.begin() + std::ssize(loop_.initial)};
  }

  std::optional<Formula> known_number(Value value) const {
    const DType dtype = builder_.dtype(value);
    const std::optional<Formulas> known = (dtype == DType::Int32 || dtype == DType::Int64) &&
                                                  element_count(builder_.shape(value)) == 1
                                              ? builder_.known_integers(value)
                                              : std::nullopt;
    return known ? std::optional(known->front()) : std::nullopt;
  }

  Formula condition_of(const Iteration& iteration) {
    if (!loop_.continues) return 1;
    return builder_.condition(loop_.continues(iteration.number, model_part(iteration.incoming)));
  }

  void run_body(Iteration& iteration, bool asks) {
    const Guard is_entered(builder_, less(0, count_));
    const WithinIteration within(builder_, iteration.number);
    if (asks) iteration.when = condition_of(iteration);
    const Guard goes_on(builder_, iteration.when);
    const Values results = loop_.body(iteration.number, model_part(iteration.incoming));
    require(results.size() >= loop_.initial.size(), "its body gives {} values, and it carries {}",
            results.size(), loop_.initial.size());
    iteration.next = model_part(results);
    iteration.stacked.assign(results.begin() + std::ssize(loop_.initial), results.end());
    iteration.next.resize(variables_.size());
    for (size_t i = 0; i < loop_.initial.size(); ++i) {
      const Shape shape = builder_.shape(results[i]);
      for (const auto& [axis, holder] : variables_[i].sizes)
        iteration.next[holder] = scalar(shape[normalize_axis(axis, std::ssize(shape))]);
    }
  }

  Iteration try_first() {
    builder_.drop_checks_from(checks_);
    Iteration first;
    for (const Variable& variable : variables_) first.incoming.push_back(variable.initial);
    run_body(first, true);
    return first;
  }

  bool can_become(Value before, Value after) const {
    return builder_.dtype(before) == builder_.dtype(after) &&
           builder_.rank(before) == builder_.rank(after);
  }

  bool settle(const Iteration& first) {
    bool changed = false;
    for (size_t i = 0; i < variables_.size() && loop_.settle; ++i) {
      if (can_become(first.incoming[i], first.next[i])) continue;
      variables_[i].initial = loop_.settle(first.incoming[i], builder_.type(first.next[i]));
      changed = true;
    }
    return changed;
  }

  Values without_loop(const Iteration& first, bool runs_once) {
    if (!runs_once) builder_.drop_checks_from(checks_);
    Values results = runs_once ? first.next : first.incoming;
    for (const Value row : first.stacked)
      results.push_back(builder_.slice(insert_axes(builder_, row, {0}), 0, 0, runs_once ? 1 : 0));
    return results;
  }

  /// Gives up the assumptions that an iteration has refuted, if there are any.
  bool revise(const Iteration& iteration) {
    bool changed = false;
    for (size_t i = 0; i < iteration.incoming.size(); ++i) {
      const Value before = iteration.incoming[i];
      const Value after = iteration.next[i];
      require(can_become(before, after), "its value {} is {}, and becomes {}", i,
              to_string(builder_.type(before)), to_string(builder_.type(after)));
      changed |= revise_kind(variables_[i], before, after);
      for (int64_t axis = 0; axis < builder_.rank(before); ++axis) {
        const Dim size = builder_.shape(before)[axis];
        const Dim next = builder_.shape(after)[axis];
        if (size == next || variables_[i].sizes.contains(axis)) continue;
        variables_[i].kind = Kind::Carried;
        variables_[i].sizes[axis] = variables_.size();
        variables_.push_back({.initial = scalar(size),
                              .growth = std::max<int64_t>(next.highest() - size.highest(), 0)});
        revise_kind(variables_.back(), scalar(size), scalar(next));
        endless_ = std::min(
            endless_, kMaxElements / 4 /
                          std::max<int64_t>(element_count(builder_.shape(after)).highest(), 1));
        changed = true;
      }
    }
    return changed;
  }

  bool revise_kind(Variable& variable, Value before, Value after) const {
    if (variable.kind == Kind::Carried || (variable.kind == Kind::Invariant && before == after))
      return false;
    const std::optional<Formula> from = known_number(before);
    const std::optional<Formula> to = known_number(after);
    if (variable.kind == Kind::Counter && from && to == *from + variable.step) return false;
    const auto is_within = [](const Formula& value, int64_t bound) {
      return value.lowest() >= -bound && value.highest() <= bound;
    };
    const bool counts = variable.kind == Kind::Invariant && from && to &&
                        is_within(*from, kLargestStart) && is_within(*to, kLargestStart) &&
                        (*to - *from).is_constant() && is_within(*to - *from, kLargestStep);
    variable.kind = counts ? Kind::Counter : Kind::Carried;
    if (counts) {
      variable.start = *from;
      variable.step = (*to - *from).value();
    }
    return true;
  }

  /// For a body that computes whether the loop goes on, and carries that over.
  TripCount trips_by_next_condition(Iteration probe) {
    const std::vector<std::string> sources = builder_.sources();
    try {
      run_body(probe, false);
      TripCount trips = count_trips(
          condition_of({.number = probe.number + 1, .incoming = probe.next}), probe.symbol);
      if (trips.most) trips.most = max(*trips.most, 0) + 1;
      trips.is_exact &= is_entered_;
      return trips;
    } catch (const UserError&) {
      // Without a bound, its sizes may be beyond what nncc allows.
      builder_.set_sources(sources);
      return {};
    }
  }

  void choose_count() {
    const Iteration probe = begin(endless_);
    const bool grows = has_stacks_ || std::ranges::any_of(variables_, [](const Variable& some) {
                         return some.growth > 0;
                       });
    TripCount trips = count_trips(condition_of(probe), probe.symbol);
    if (grows && !trips.most && !loop_.count && !limit_) trips = trips_by_next_condition(probe);
    std::optional<Formula> most;
    for (const std::optional<Formula>& bound : {loop_.count, trips.most}) {
      if (bound && bound->highest() < endless_) most = most ? min(*most, *bound) : *bound;
    }
    require(!loop_.count || loop_.count->highest() < endless_, "it has too many iterations: {}",
            loop_.count.value_or(0));
    is_exact_ = trips.is_exact && most && (!trips.most || trips.most->highest() < endless_);
    if (!most && !limit_ && grows) {
      throw UserError("the data decide how often it runs, and its results grow with that",
                      builder_.limit_flag() + ", for at most N iterations");
    }
    // One iteration more shows that the bound was passed.
    bound_ = std::min(limit_ ? limit_->highest : kEndless, endless_ - 1);
    count_ = most ? min(max(*most, 0), bound_ + 1) : Formula(bound_ + 1);
  }

  /// The variables after `done` iterations. `carry` makes those that no formula gives.
  Values values_after(const Formula& done,
                      const std::function<Value(int64_t index, const TensorType&)>& carry) {
    Values values(variables_.size());
    // Sizes come after the variables that they belong to.
    for (int64_t i = std::ssize(variables_) - 1; i >= 0; --i) {
      const Variable& variable = variables_[i];
      TensorType type = builder_.type(variable.initial);
      for (const auto& [axis, holder] : variable.sizes)
        type.shape[axis] =
            size_held_by(values[holder], type.shape[axis], variables_[holder].growth);
      if (variable.kind == Kind::Counter) {
        values[i] =
            builder_.integers(type.dtype, type.sizes(), {variable.start + done * variable.step});
      } else {
        values[i] = variable.kind == Kind::Carried ? carry(i, type) : variable.initial;
      }
    }
    return values;
  }

  Dim size_held_by(Value holder, const Dim& initial, int64_t growth) {
    if (const std::optional<Formula> known = known_number(holder)) return max(*known, 0);
    return builder_.measure(
        holder, 0, initial.highest() + growth * count_.highest(),
        "a tensor grows faster than in the first iteration" + builder_.in_source());
  }

  Iteration begin(const Dim& count) {
    builder_.drop_checks_from(checks_);
    count_ = count;
    const Symbol symbol = builder_.new_symbol(0, std::max<int64_t>(count.highest() - 1, 1));
    Iteration iteration{builder_.add(op::Loop{symbol, count}, {}), symbol, Formula::of(symbol)};
    iteration.incoming = values_after(iteration.number, [&](int64_t index, const TensorType& type) {
      return builder_.add(op::Carried{index, type}, {iteration.loop, variables_[index].initial});
    });
    return iteration;
  }

  Value without_reshapes(Value x) const {
    const Node node = builder_.node(x);
    return node.as<op::Reshape>() != nullptr ? node.inputs[0] : x;
  }

  /// The row that iteration i writes to place i of a variable, if that is all that happens to it.
  std::optional<Value> row_written(const Iteration& iteration, size_t index) {
    const Value list = iteration.incoming[index];
    const Node write = builder_.node(without_reshapes(iteration.next[index]));
    const Shape shape = builder_.shape(list);
    const auto* scatter = write.as<op::Scatter>();
    if (scatter == nullptr || scatter->update != irregular::Update::Replace ||
        !variables_[index].sizes.empty() || without_reshapes(write.inputs[0]) != list ||
        shape.empty() || write.type.shape[0] != shape[0] || count_.highest() > shape[0].highest() ||
        known_number(write.inputs[1]) != iteration.number)
      return std::nullopt;
    return builder_.reshape(write.inputs[2], {shape.begin() + 1, shape.end()});
  }

  /// The size of a slice at the iteration's number may seem to change, since the slice could be
  /// cut short. A run checks that it stays what it was at first.
  void keep_stacked_sizes(Iteration& iteration, const Iteration& first) {
    const Guard runs(builder_, less(0, count_) * iteration.when);
    for (size_t i = 0; i < first.stacked.size(); ++i) {
      Shape shape = builder_.shape(iteration.stacked[i]);
      const Shape at_first = builder_.shape(first.stacked[i]);
      for (size_t axis = 0; axis < std::min(shape.size(), at_first.size()); ++axis) {
        if (!precedes(shape[axis], iteration.symbol) && !at_first[axis].depends_on_data())
          shape[axis] = at_first[axis];
      }
      if (shape != builder_.shape(iteration.stacked[i]))
        iteration.stacked[i] = builder_.expect(iteration.stacked[i], shape);
    }
  }

  Values finish(Iteration iteration) {
    if (count_.highest() > bound_) {
      const Guard goes_on(builder_, iteration.when);
      builder_.check(less(iteration.number, bound_),
                     fmt::format("a loop{} needs more than {} iterations, and --limit allows more",
                                 builder_.in_source(), bound_));
    }
    // Stacking such rows spares a copy of the whole variable in each iteration.
    const size_t own_stacks = iteration.stacked.size();
    std::map<size_t, size_t> lists;
    for (size_t i = 0; i < loop_.initial.size(); ++i) {
      if (const std::optional<Value> row = row_written(iteration, i)) {
        lists[i] = iteration.stacked.size();
        iteration.stacked.push_back(*row);
      }
    }
    const int64_t counter = std::ssize(variables_);
    const Value end = add_end(iteration);
    const auto result = [&](int64_t index, const TensorType& type) {
      return builder_.add(op::LoopResult{index, type}, {end});
    };
    const int64_t least = limit_ ? std::min(limit_->lowest, count_.highest()) : 0;
    const Dim done =
        iteration.when == 1
            ? count_
            : builder_.measure(result(counter, {DType::Int32}), least, count_.highest(),
                               fmt::format("a loop{} ends after fewer iterations than --limit says",
                                           builder_.in_source()));
    const auto stack = [&](size_t index) {
      TensorType type = builder_.type(iteration.stacked[index]);
      for (const Dim& size : type.shape)
        require(precedes(size, iteration.symbol), "the sizes of what it stacks change as it runs");
      type.shape.insert(type.shape.begin(), count_);
      return builder_.slice(result(counter + 1 + static_cast<int64_t>(index), type), 0, 0, done);
    };

    Values results = model_part(values_after(done, result));
    for (const auto& [index, stacked] : lists) {
      const Value initial = variables_[index].initial;
      const Value rest =
          builder_.slice(initial, 0, done, max(builder_.shape(initial)[0] - done, 0));
      results[index] =
          builder_.expect(builder_.concat({stack(stacked), rest}, 0), builder_.shape(initial));
    }
    for (size_t i = 0; i < own_stacks; ++i) results.push_back(stack(i));
    return results;
  }

  /// After the variables, it carries the number of iterations that have run.
  Value add_end(const Iteration& iteration) {
    const int64_t counter = std::ssize(variables_);
    Values operands = {iteration.loop};
    const auto append = [&](const Values& values, Value count) {
      for (int64_t i = 0; i < counter; ++i)
        operands.push_back(variables_[i].kind == Kind::Carried ? values[i] : iteration.loop);
      operands.push_back(count);
    };
    append(iteration.incoming,
           builder_.add(op::Carried{counter, {DType::Int32}}, {iteration.loop, scalar(0)}));
    append(iteration.next, scalar(iteration.number + 1));
    operands.insert(operands.end(), iteration.stacked.begin(), iteration.stacked.end());
    return builder_.add(op::EndLoop{iteration.when, counter + 1}, operands);
  }

  Builder& builder_;
  const Loop& loop_;
  /// Those after this many were made by a try that is given up.
  size_t checks_;
  std::optional<Limit> limit_;
  std::vector<Variable> variables_;
  bool is_entered_ = false;
  bool has_stacks_ = false;
  /// Lower where tensors grow, so that they stay within what nncc can index.
  int64_t endless_ = kEndless;

  Dim count_ = 1;
  /// An iteration with this number fails the run.
  int64_t bound_ = 0;
  /// Whether all `count_` iterations run.
  bool is_exact_ = false;
};

}  // namespace

Values loop(Builder& builder, const Loop& loop) { return LoopMaker(builder, loop).run(); }

Value row_of(Builder& builder, Value x, int64_t axis, const Formula& position) {
  return drop_axes(builder, builder.slice(x, axis, position, 1), {axis});
}

}  // namespace nncc::compose
