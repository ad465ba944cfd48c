#include "frontends/compose/lookup.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontends/compose/math.h"
#include "frontends/compose/term.h"

namespace nncc::compose {

Value look_up(Builder& builder, Value x, const Tensor& keys, Value values, Value absent) {
  require(keys.dtype() == builder.dtype(x) && builder.shape(values) == Shape{keys.count()},
          "the keys {} do not fit the values {}, or the input {}", to_string(keys.type()),
          to_string(builder.type(values)), to_string(builder.type(x)));
  const auto pick = [&](Value table, Value places) {
    return Term{&builder, builder.add(op::Gather{0}, {table, places})};
  };
  const auto places = [&](const Ints& sizes, const Ints& numbers) {
    return builder.constant(Tensor::of_integers(DType::Int32, sizes, numbers));
  };
  const Term wanted{&builder, x};
  Term result{&builder, builder.broadcast(builder.reshape(absent, {}), builder.shape(x))};
  const std::vector<double> reals = keys.reals();
  const Ints integers = is_float(keys.dtype()) ? Ints() : keys.integers();
  Ints order;
  for (int64_t i = 0; i < keys.count(); ++i) {
    if (std::isnan(reals[i])) {
      result = Term{&builder, is_nan(builder, x)}.picks(pick(values, places({}, {i})), result);
    } else {
      order.push_back(i);
    }
  }
  if (order.empty()) return result.value;
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return integers.empty() ? reals[a] < reals[b] : integers[a] < integers[b];
  });

  // A binary search, for the last key that is not larger.
  const Value sorting = places({std::ssize(order)}, order);
  const Value sorted = pick(builder.constant(keys), sorting).value;
  Term place{&builder, builder.broadcast(places({}, {0}), builder.shape(x))};
  for (size_t step = std::bit_ceil(order.size()) / 2; step > 0; step /= 2) {
    const Term further = (place + static_cast<double>(step))
                             .apply(ScalarOp::Min, place.of(Formula(std::ssize(order) - 1)));
    place = wanted.below(pick(sorted, further.value)).picks(place, further);
  }
  return wanted.equals(pick(sorted, place.value))
      .picks(pick(pick(values, sorting).value, place.value), result)
      .value;
}

}  // namespace nncc::compose
