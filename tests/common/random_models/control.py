"""Steps with branches, loops and state. Their conditions depend on no rounded value."""

import numpy as np
from onnx import TensorProto

from . import layers
from .draft import MOST_RANGES, highest, is_fixed, lowest


def of_same_shape(draft, x):
    steps = {**layers.STEPS, **({branch: 2, loop: 1} if draft.depth < 2 else {})}
    while True:
        if result := draft.attempt(draft.pick_by_weight(steps), x, keeps_shape=True):
            return result


def condition(draft, x, shape):
    axis = draft.axis(shape)
    if is_fixed(shape[axis]) or draft.chance(0.3):
        return draft.add("Less", [draft.input([], draft.noise), draft.constant(0, "f")])
    size = draft.measure(x, axis)
    if draft.chance(0.5):
        return draft.compute("Equal", draft.compute("Mod", size, 2), 0)
    return draft.compute("Greater", size, (lowest(shape[axis]) + highest(shape[axis])) // 2)


def branch(draft, x, shape):
    bodies = {}
    for name in ("then_branch", "else_branch"):
        with draft.subgraph():
            result = x if draft.chance(0.25) else of_same_shape(draft, x)
            bodies[name] = draft.body([], [result])
    return draft.add("If", [condition(draft, x, shape)], shape, **bodies)


def next_value(draft, carried, addend):
    """Neither it nor its error grows much from one iteration to the next."""
    shape = draft.shapes[carried]
    damped = draft.add("Mul", [carried, draft.constant(0.25, "f")], shape)
    changed = of_same_shape(draft, draft.add("Add", [damped, addend], shape))
    return draft.add("Softsign", [changed], shape)


def loop(draft, x, shape):
    """It runs a fixed number of times, or once for each row, or as often as an input says."""
    axis, kind = draft.axis(shape), draft.pick(["fixed", "rows", "input"])
    if kind == "rows" and highest(shape[axis]) <= 40:
        trips, count = shape[axis], draft.scalar(draft.measure(x, axis))
    elif kind == "input":
        trips, count = None, draft.input([], lambda _: np.array(draft.between(0, 3)))
    else:
        trips = draft.between(1, 3)
        count, kind = draft.constant(trips), "fixed"
    iteration, goes_on, carried = (draft.name("b") for _ in range(3))
    stacks = trips is not None and draft.chance(0.5)
    with draft.subgraph():
        draft.shapes[carried] = shape
        addend = x
        if kind == "rows":
            row = draft.add("Unsqueeze", [iteration, draft.constant([0])])
            addend = draft.add("Gather", [x, row], axis=axis)
        value = next_value(draft, carried, addend)
        stacked = [draft.add("Neg", [value], shape)] if stacks else []
        scalars = {iteration: TensorProto.INT64, goes_on: TensorProto.BOOL}
        body = draft.body([iteration, goes_on, carried], [goes_on, value, *stacked], scalars)
    shapes = [shape, [trips, *shape]] if stacks else [shape]
    return draft.add_several("Loop", [count, "", x], shapes, body=body)[-1]


def scan(draft, x, shape):
    axis = draft.axis(shape)
    if len(shape) < 2 or highest(shape[axis]) > 40:
        return None
    row_shape = shape[:axis] + shape[axis + 1 :]
    start = draft.add("Gather", [x, draft.constant(0)], row_shape, axis=axis)
    carried, row = draft.name("b"), draft.name("b")
    with draft.subgraph():
        draft.shapes[carried] = draft.shapes[row] = row_shape
        value = next_value(draft, carried, row)
        body = draft.body([carried, row], [value, draft.add("Sub", [value, row], row_shape)])
    attributes = {
        "num_scan_inputs": 1,
        "scan_input_axes": [axis],
        "scan_output_axes": [axis],
        "scan_input_directions": [draft.between(0, 1)],
        "scan_output_directions": [draft.between(0, 1)],
    }
    return draft.add_several("Scan", [start, x], [row_shape, shape], body=body, **attributes)[-1]


def keep_as_state(draft, output, state):
    draft.flags += ["--state", f"{output}={state}"]
    draft.kept.append(output)


def running_state(draft, x, shape):
    """State of fixed sizes, whose old and new values are both read."""
    open_axes = [axis for axis, size in enumerate(shape) if not is_fixed(size)]
    fixed = [size if is_fixed(size) else 1 for size in shape]
    state = draft.input(fixed)
    news = draft.add("ReduceMean", [x, draft.constant(open_axes)], fixed) if open_axes else x
    updated = of_same_shape(draft, draft.add("Add", [state, news], fixed))
    keep_as_state(draft, updated, state)
    return draft.add("Mul", [x, draft.pick([state, updated])], shape)


def growing_state(draft, x, shape):
    """As the keys and values of a decoder."""
    open_axes = [axis for axis, size in enumerate(shape) if not is_fixed(size)]
    if len(open_axes) > 1 or len(draft.ranges) == MOST_RANGES:
        return None
    axis = open_axes[0] if open_axes else draft.pick([draft.axis(shape), max(len(shape) - 2, 0)])
    seen = draft.new_range(0, highest(shape[axis]) + draft.between(0, 12))
    state = draft.input([*shape[:axis], seen, *shape[axis + 1 :]], draft.noise)
    shape[axis] = shape[axis] + seen
    grown = draft.add("Concat", [state, x], shape, axis=axis)
    keep_as_state(draft, grown, state)
    if axis == len(shape) - 2 and highest(shape[axis]) < 100:
        return layers.attend(draft, x, grown)
    return layers.unary(draft, grown, shape)


STEPS = {branch: 2.5, loop: 2, scan: 1.5, running_state: 1.5, growing_state: 3}
