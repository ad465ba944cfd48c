"""Steps that are parts of networks for pictures, in which several ranges meet."""

import math

from .draft import highest
from .layers import attend, convolution, is_picture, matmul
from .movement import padded_to_multiple


def is_plane(shape):
    return len(shape) == 4 and is_picture(shape)


def over_tokens(draft, x, shape):
    """As in a vision transformer: the pixels become one axis, and a picture again."""
    if not is_plane(shape) or highest(shape[0] * (shape[2] * shape[3]) ** 2) > 500_000:
        return None
    flat = draft.add("Reshape", [x, draft.constant([0, 0, -1])], [*shape[:2], math.prod(shape[2:])])
    tokens = draft.transpose(flat, [0, 2, 1])
    if draft.chance(0.7):
        mixed = attend(draft, tokens, tokens)
    else:
        mixed = draft.attempt(matmul, tokens, keeps_shape=True) or tokens
    planes = draft.transpose(mixed, [0, 2, 1])
    return draft.add("Reshape", [planes, draft.add("Shape", [x])], shape)


def cropped_like(draft, x, model):
    """To the height and width of `model`."""
    ends = draft.add("Shape", [model], start=2)
    bounds = [draft.constant([0, 0]), ends, draft.constant([2, 3])]
    return draft.add("Slice", [x, *bounds], draft.shapes[x][:2] + draft.shapes[model][2:])


def over_windows(draft, x, shape):
    """As in Swin: attention within the squares of a padded picture."""
    if not is_plane(shape):
        return None
    side, channels = draft.between(2, 4), shape[1]
    padded = padded_to_multiple(draft, x, [2, 3], side)
    batch = draft.measure(x, 0)
    rows, columns = (draft.compute("Div", draft.measure(padded, axis), side) for axis in (2, 3))
    grid = draft.add("Reshape", [padded, draft.join(batch, channels, rows, side, columns, side)])
    squares = draft.add("Transpose", [grid], perm=[0, 2, 4, 3, 5, 1])
    count = math.prod(draft.shapes[padded]) // (side * side * channels)
    sizes = [side * side, channels]
    windows = draft.add("Reshape", [squares, draft.constant([-1, *sizes])], [count, *sizes])
    mixed = attend(draft, windows, windows)
    if draft.chance(0.3):
        return mixed
    grid = draft.add("Reshape", [mixed, draft.join(-1, rows, columns, side, side, channels)])
    planes = draft.add("Transpose", [grid], perm=[0, 5, 1, 3, 2, 4])
    whole = draft.add("Reshape", [planes, draft.add("Shape", [padded])], draft.shapes[padded])
    return cropped_like(draft, whole, x)


def down_and_up(draft, x, shape):
    """As in a U-Net: at half the size, and back to meet the original."""
    if not is_plane(shape):
        return None
    halved = [*shape[:2], *((size + 1) // 2 for size in shape[2:])]
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    if draft.chance(0.5):
        small = draft.add("MaxPool", [padded_to_multiple(draft, x, [2, 3], 2)], halved, **window)
    else:
        small = draft.add("MaxPool", [x], halved, ceil_mode=1, pads=[0, 0, 0, 0], **window)
    if draft.chance(0.4):
        small = draft.attempt(convolution, small, keeps_shape=True) or small
    if draft.chance(0.5):
        large = draft.add("Resize", [small, "", "", draft.add("Shape", [x])], shape, mode="linear")
    else:
        doubled = [*shape[:2], *(2 * size for size in halved[2:])]
        scales = draft.constant([1, 1, 2, 2], "f")
        large = cropped_like(draft, draft.add("Resize", [small, "", scales], doubled), x)
    if draft.chance(0.5):
        return draft.add("Add", [x, large], shape)
    return draft.add("Concat", [x, large], [shape[0], 2 * shape[1], *shape[2:]], axis=1)


STEPS = {over_tokens: 4, over_windows: 3, down_and_up: 3}
