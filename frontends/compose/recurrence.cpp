#include "frontends/compose/recurrence.h"

#include "frontends/compose/activations.h"
#include "frontends/compose/loop.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"

namespace nncc::compose {

Values recur(Builder& builder, const Recurrence& recurrence,
             const std::function<Values(Value step, const Values& state)>& cell) {
  const Shape shape = builder.shape(recurrence.steps);
  require(shape.size() >= 2, "expected [time, batch, ...], and got shape {}", shape);
  const Dim& length = shape[0];
  const size_t states = recurrence.initial.size();
  std::optional<Term> lengths;
  if (recurrence.lengths) {
    lengths = Term{&builder, reshape_inferring(builder, *recurrence.lengths, {-1, 1})};
    const Term is_valid = lengths->of(-1).below(*lengths).apply(
        ScalarOp::And, lengths->below(lengths->of(length + 1)));
    builder.check(builder.reshape(builder.reduce(ScalarOp::Min, is_valid.value, {0}), {}),
                  "the length of a sequence is out of range" + builder.in_source());
  }
  const auto body = [&](const Formula& iteration, const Values& state) {
    const Formula time = recurrence.is_reversed ? length - 1 - iteration : iteration;
    Values next = cell(row_of(builder, recurrence.steps, 0, time), state);
    for (size_t i = 0; i < next.size() && lengths; ++i) {
      next[i] =
          builder.apply(ScalarOp::Select, {lengths->of(time).below(*lengths).value, next[i],
                                           i < states ? state[i] : builder.scalar(next[i], 0)});
    }
    return next;
  };
  Values results = loop(builder, {length, recurrence.initial, body});
  for (size_t i = states; i < results.size() && recurrence.is_reversed; ++i)
    results[i] = reverse(builder, results[i], 0);
  return results;
}

Values split_gates(Builder& builder, Value x, int64_t count) {
  const int64_t last = normalize_axis(-1, builder.rank(x));
  return split(builder, x, last, Formulas(count, builder.shape(x)[last] / count));
}

LstmStep step_lstm(Builder& builder, const Lstm& lstm, Value cell) {
  const auto term = [&](Value value) { return Term{&builder, value}; };
  const auto open = [&](const LstmGate& gate, Value seen) {
    return gate.activation(
        gate.peephole ? (term(gate.sum) + term(*gate.peephole) * term(seen)).value : gate.sum);
  };
  const auto open_or_follow = [&](const LstmGate& gate, const LstmGate& other) {
    if (gate.activation) return open(gate, cell);
    return (term(cell).of(1) - term(open(other, cell))).value;
  };
  LstmStep step{open_or_follow(lstm.input, lstm.forget), open_or_follow(lstm.forget, lstm.input),
                open(lstm.candidate, cell)};
  step.cell = (term(step.forget) * term(cell) + term(step.input) * term(step.candidate)).value;
  if (lstm.cell_clip > 0) step.cell = clip(builder, step.cell, -lstm.cell_clip, lstm.cell_clip);
  step.output = open(lstm.output, step.cell);
  step.squashed = lstm.squash(step.cell);
  step.hidden = (term(step.output) * term(step.squashed)).value;
  return step;
}

Value blend(Builder& builder, Value update, Value state, Value candidate) {
  const Term kept{&builder, update};
  return (kept * Term{&builder, state} + (kept.of(1) - kept) * Term{&builder, candidate}).value;
}

}  // namespace nncc::compose
