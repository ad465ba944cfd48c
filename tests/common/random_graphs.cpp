#include "tests/common/random_graphs.h"

#include "compiler/ir/builder.h"

namespace nncc::testing {
namespace {

class GraphMaker {
 public:
  explicit GraphMaker(Random& random) : random_(random) {}

  Graph make() && {
    values_ = {builder_.input(
        "x", {DType::Float32,
              {random_.between(1, 2), random_.pick({2, 4, 6}), 6, random_.pick({3, 8, 10})}})};
    for (int64_t steps = random_.between(3, 14); steps > 0; --steps) {
      const Value next = step(random_.one_in(3) ? any_value() : values_.back());
      if (product(builder_.sizes(next)) <= 20000) values_.push_back(next);
    }
    builder_.output("last", values_.back());
    if (random_.one_in(2)) builder_.output("other", any_value());
    return std::move(builder_).finish();
  }

 private:
  Value any_value() { return values_[random_.between(0, std::ssize(values_) - 1)]; }

  Value with_shape_of(Value x) {
    Values same = values_;
    std::erase_if(same, [&](Value other) { return builder_.shape(other) != builder_.shape(x); });
    return same[random_.between(0, std::ssize(same) - 1)];
  }

  Value transpose(Value x) {
    Ints order = iota(0, builder_.rank(x));
    for (int64_t i = 1; i < std::ssize(order); ++i)
      std::swap(order[i], order[random_.between(0, i)]);
    return builder_.transpose(x, order);
  }

  Value reshape(Value x) {
    int64_t rest = product(builder_.sizes(x));
    Shape shape;
    for (int64_t axes = random_.between(0, 4); axes > 0; --axes) {
      const int64_t size = random_.pick({1, 2, 2, 3, 4, 6});
      if (rest % size != 0) continue;
      shape.emplace_back(size);
      rest /= size;
    }
    shape.insert(shape.begin() + random_.between(0, std::ssize(shape)), rest);
    return builder_.reshape(x, shape);
  }

  Value slice(Value x, int64_t axis) {
    const int64_t size = builder_.sizes(x)[axis];
    const int64_t start = random_.between(0, size - 1);
    const int64_t step = random_.pick({1, 1, 2, -1});
    return builder_.slice(x, axis, start, step > 0 ? ceil_div(size - start, step) : start + 1,
                          step);
  }

  /// Half of these extend an earlier concat's list, as a DenseNet does.
  Value concat(Value x, int64_t axis) {
    Values parts = {with_shape_of(x), x};
    const Value joined = builder_.concat(parts, axis);
    if (random_.one_in(2)) return joined;
    parts.push_back(builder_.apply(ScalarOp::Tanh, {joined}));
    return builder_.concat(parts, axis);
  }

  Value with_constant(Value x) {
    Ints sizes = builder_.sizes(x);
    for (int64_t& size : sizes) size = random_.one_in(3) ? size : 1;
    return builder_.apply(random_.one_in(2) ? ScalarOp::Add : ScalarOp::Multiply,
                          {x, builder_.constant(random_.tensor(sizes))});
  }

  Value step(Value x) {
    const int64_t axis = random_.between(0, builder_.rank(x) - 1);
    Ints pads(builder_.rank(x), 0);
    pads[axis] = 1;
    switch (random_.between(0, 13)) {
      case 0:
      case 1:
        return transpose(x);
      case 2:
      case 3:
        return reshape(x);
      case 4:
        return slice(x, axis);
      case 5:
        return concat(x, axis);
      case 6:
        return builder_.apply(ScalarOp::Subtract,
                              {with_shape_of(x), builder_.apply(ScalarOp::Tanh, {x})});
      case 7:
        return with_constant(x);
      case 8:
        return builder_.apply(ScalarOp::Max, {x, builder_.mean(x, {axis})});
      case 9:
        return builder_.add(op::Softmax{axis}, {x});
      case 10:
        return builder_.pad(x, pads, pads, static_cast<op::PadMode>(random_.between(0, 3)));
      case 11:
        return builder_.gather(x, builder_.constant(Tensor::list({-1, 0, 0})), axis);
      case 12:
        return builder_.broadcast(builder_.reduce(ScalarOp::Min, x, {axis}), builder_.shape(x));
      default:
        return builder_.apply(
            ScalarOp::Tanh,
            {builder_.matmul(x, builder_.constant(random_.tensor({builder_.sizes(x).back(), 8})))});
    }
  }

  Random& random_;
  Builder builder_;
  Values values_;
};

}  // namespace

Graph random_graph(Random& random) { return GraphMaker(random).make(); }

}  // namespace nncc::testing
