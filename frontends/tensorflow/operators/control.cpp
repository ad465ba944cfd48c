// TensorFlow's If is inlined as Switch and Merge nodes, which are part of the evaluation.
#include "frontends/compose/branches.h"
#include "frontends/compose/loop.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

/// The inputs for which the body gives nothing stay as they are.
Values loop(Node& node) {
  for (const char* name : {"body", "cond", "output_shapes", "parallel_iterations"})
    node.ignore(name);
  Builder& builder = node.builder();
  return compose::loop(
      builder,
      {.initial = node.all_inputs(),
       .body =
           [&](const Formula&, const Values& carried) {
             Values next = node.call(1, carried);
             require(next.size() <= carried.size(), "its body has more outputs than inputs");
             next.insert(next.end(), carried.begin() + std::ssize(next), carried.end());
             return next;
           },
       .continues =
           [&](const Formula&, const Values& carried) {
             const Values results = node.call(0, carried);
             require(results.size() == 1, "its condition has {} outputs", results.size());
             return results[0];
           },
       .settle = [&](Value initial,
                     const TensorType& next) { return blank_list_like(builder, initial, next); }});
}

Values conditional(Node& node) {
  Values arguments = node.all_inputs();
  arguments.erase(arguments.begin());
  return compose::branch(
      node.builder(), node.builder().condition(node.input(0)),
      [&] { return node.call(0, arguments); }, [&] { return node.call(1, arguments); });
}

Values composite(Node& node) { return node.call(0, node.all_inputs()); }

constexpr Operator kControlOperators[] = {
    {"", "IF", conditional},
    {"", "STABLEHLO_COMPOSITE", composite},
    {"StatelessWhile While", "WHILE", loop},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace nncc::tensorflow
