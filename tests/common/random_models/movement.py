"""Steps that move elements, and so make sums, products and quotients of sizes."""

import math

import numpy as np

from .draft import is_fixed, lowest, same_shape


def expand(draft, x, shape):
    wanted = [draft.between(1, 3) if is_fixed(size) and size == 1 else 1 for size in shape]
    result = [size if count == 1 else count for size, count in zip(shape, wanted, strict=True)]
    return draft.add("Expand", [x, draft.constant(wanted)], result)


def transpose(draft, x, shape):
    return draft.transpose(x, draft.random.permutation(len(shape)).tolist())


def merge_axes(draft, x, shape):
    if len(shape) < 2:
        return None
    axis = draft.axis(shape[1:])
    sizes = [draft.measure(x, i) for i in range(len(shape))]
    sizes[axis : axis + 2] = [-1 if draft.chance(0.5) else draft.compute("Mul", *sizes[axis:][:2])]
    shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
    return draft.add("Reshape", [x, draft.join(*sizes)], shape)


def split_axis(draft, x, shape):
    axis = draft.axis(shape)
    factor = draft.pick([size for size in range(1, 9) if np.all(shape[axis] % size == 0)])
    order = draft.pick([1, -1])
    sizes = [draft.measure(x, i) for i in range(len(shape))]
    rest = -1 if draft.chance(0.5) else draft.compute("Div", sizes[axis], factor)
    sizes[axis : axis + 1] = [rest, factor][::order]
    shape[axis : axis + 1] = [shape[axis] // factor, factor][::order]
    return draft.add("Reshape", [x, draft.join(*sizes)], shape)


def reshape(draft, x, shape):
    rest, wanted = math.prod(shape), []
    for _ in range(draft.between(0, 3)):
        wanted.append(draft.pick([size for size in range(1, 20) if np.all(rest % size == 0)]))
        rest = rest // wanted[-1]
    wanted.insert(draft.between(0, len(wanted)), rest)
    sizes = [size if is_fixed(size) else -1 for size in wanted]
    return draft.add("Reshape", [x, draft.constant(sizes)], wanted)


def strided_slice(draft, x, shape):
    axis, step = draft.axis(shape), draft.pick([1, 1, 2, 3, -1])
    start = draft.between(0, lowest(shape[axis]) - 1)
    shape[axis] = (shape[axis] - start + abs(step) - 1) // abs(step)
    bounds = ([start if step > 0 else -1 - start], [step * 10**9], [axis], [step])
    return draft.add("Slice", [x, *map(draft.constant, bounds)], shape)


def take_share(draft, x, shape):
    axis, parts = draft.axis(shape), draft.between(2, 3)
    cut = draft.compute("Div", draft.measure(x, axis), parts)
    if lowest(shape[axis]) >= parts and draft.chance(0.5):
        bounds, shape[axis] = [draft.constant([0]), cut], shape[axis] // parts
    else:
        bounds, shape[axis] = [cut, draft.constant([10**9])], shape[axis] - shape[axis] // parts
    return draft.add("Slice", [x, *bounds, draft.constant([axis])], shape)


def concat(draft, x, shape):
    axis = draft.axis(shape)

    def across(sizes):
        return sizes[:axis] + sizes[axis + 1 :]

    fitting = [
        name
        for name, other in draft.shapes.items()
        if len(other) == len(shape) and same_shape(across(other), across(shape))
    ]
    if None not in map(draft.label, across(shape)) and draft.chance(0.4):
        fitting = [draft.input([*shape[:axis], draft.size(0.5), *shape[axis + 1 :]])]
    other = draft.pick(fitting)
    shape[axis] = shape[axis] + draft.shapes[other][axis]
    return draft.add("Concat", [x, other][:: draft.pick([1, -1])], shape, axis=axis)


def pad(draft, x, shape):
    pads = [draft.between(0, min(lowest(size) - 1, 2)) for size in shape * 2]
    padded = [size + sum(pads[axis :: len(shape)]) for axis, size in enumerate(shape)]
    mode = draft.pick(["constant", "edge", "reflect"])
    return draft.add("Pad", [x, draft.constant(pads)], padded, mode=mode)


def padded_to_multiple(draft, x, axes, multiple):
    """In one of the ways in which exporters spell it."""
    shape, spelling = list(draft.shapes[x]), draft.between(0, 2)
    after = [0] * len(shape)
    for axis in axes:
        size = draft.measure(x, axis)
        if spelling == 0:
            gap = draft.compute("Sub", multiple, draft.compute("Mod", size, multiple))
            after[axis] = draft.compute("Mod", gap, multiple)
        elif spelling == 1:
            after[axis] = draft.compute("Mod", draft.compute("Neg", size), multiple)
        else:
            count = draft.compute("Div", draft.compute("Add", size, multiple - 1), multiple)
            after[axis] = draft.compute("Sub", draft.compute("Mul", count, multiple), size)
        shape[axis] = (shape[axis] + multiple - 1) // multiple * multiple
    mode = draft.pick(["constant", "constant", "edge"])
    return draft.add("Pad", [x, draft.join(*[0] * len(shape), *after)], shape, mode=mode)


def pad_to_multiple(draft, x, shape):
    axes = sorted({draft.axis(shape) for _ in range(2)})
    return padded_to_multiple(draft, x, axes, draft.pick([2, 3, 4, 8]))


def gather(draft, x, shape):
    axis = draft.axis(shape)
    indices = draft.random.integers(-lowest(shape[axis]), lowest(shape[axis]), draft.between(1, 5))
    shape[axis] = len(indices)
    return draft.add("Gather", [x, draft.constant(indices)], shape, axis=axis)


STEPS = {
    expand: 0.5,
    transpose: 2,
    merge_axes: 2,
    split_axis: 1,
    reshape: 1,
    strided_slice: 1,
    take_share: 1,
    concat: 2,
    pad: 1,
    pad_to_multiple: 1.5,
    gather: 1,
}
