"""Random valid ONNX graphs. Each step reads any earlier tensors, so many have several readers."""

import math

import numpy as np
import onnx

from trials import Trial, names_read_by

from . import blocks, control, layers, movement, quantized
from .draft import MOST_ELEMENTS, MOST_RANGES, Draft, highest, is_fixed

STEPS = layers.STEPS | movement.STEPS | blocks.STEPS | control.STEPS | quantized.STEPS
# Where red, green and blue are in a pixel.
FORMATS = {
    "rgb": [0, 1, 2],
    "bgr": [2, 1, 0],
    "rgba": [0, 1, 2],
    "bgra": [2, 1, 0],
    "gray": [0] * 3,
}


def image_input(draft, batch, height, width):
    form = draft.pick(list(FORMATS))
    mean, deviation = draft.random.integers(100, 140, 3), draft.random.integers(50, 70, 3)
    depth = 1 if form == "gray" else len(form)

    def pixels(shape):
        return draft.random.integers(0, 256, [shape[0], *shape[2:], depth], np.uint8)

    def floats(frames):
        return ((frames[..., FORMATS[form]] - mean) / deviation).transpose(0, 3, 1, 2).astype("f")

    x = draft.input([batch, 3, height, width], pixels)
    draft.shapes[x], draft.images[x] = draft.inputs[x][0], floats
    draft.flags += ["--image", f"{x}={form}"]
    for flag, values in (("--mean", mean), ("--std", deviation)):
        draft.flags += [flag, ",".join(map(str, values))]
    return x


def first_input(draft):
    openness = draft.pick([0, 0.5, 0.9, 0.9])
    if draft.chance(0.4):
        rank = draft.between(2, 3)
        return draft.input([draft.size(openness * share) for share in (0.5, 1, 0.3)[-rank:]])
    batch = draft.size(1, span=2) if draft.chance(openness / 4) else draft.pick([1, 1, 2])
    if draft.chance(0.2):
        return image_input(draft, batch, *(draft.size(openness, 5, 12) for _ in range(2)))
    rank = draft.pick([1, 2, 2, 2, 2, 3])
    # A window over three open axes takes long to compile.
    fixed = draft.axis(range(rank)) if rank == 3 else None
    sizes = [draft.size(openness * (axis != fixed), span=30 // rank) for axis in range(rank)]
    return draft.input([batch, draft.fixed_size(), *sizes])


def make_feeds(draft):
    """With every range at its least, at its most, and twice anywhere."""
    counts = [values.size for values in draft.ranges.values()]
    points = [[0] * len(counts), [count - 1 for count in counts]]
    points += [[draft.between(0, count - 1) for count in counts] for _ in range(2)]

    def at(size, point):
        if is_fixed(size):
            return size
        whole = [*point, *[0] * (MOST_RANGES - len(point))]
        return int(size[tuple(np.minimum(whole, np.subtract(size.shape, 1)))])

    return [
        {
            name: make([at(size, point) for size in shape])
            for name, (shape, make) in draft.inputs.items()
        }
        for point in points
    ]


def random_trial(seed):
    draft = Draft(seed)
    x = first_input(draft)
    while highest(math.prod(draft.shapes[x])) > MOST_ELEMENTS:
        draft = Draft(draft.random)
        x = first_input(draft)
    steps = draft.between(2, 3)
    while steps:
        readable = [name for name, shape in draft.shapes.items() if shape]
        source = x if draft.chance(0.8) else draft.pick(readable)
        if result := draft.attempt(draft.pick_by_weight(STEPS), source):
            x, steps = result, steps - 1

    feeds = make_feeds(draft)
    inputs = []
    for name, (shape, _) in draft.inputs.items():
        dtype = np.dtype("f") if name in draft.images else feeds[0][name].dtype
        element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        inputs.append(onnx.helper.make_tensor_value_info(name, element, [*map(draft.label, shape)]))
    read = {name for node in draft.nodes for name in names_read_by(node)}
    results = [name for name in draft.shapes if name not in draft.inputs]
    outputs = draft.kept + [name for name in results if name not in read or draft.chance(0.05)]
    weights = [weight for weight in draft.weights if weight.name in read]
    ports = list(map(onnx.helper.make_empty_tensor_value_info, dict.fromkeys(outputs)))
    graph = onnx.helper.make_graph(draft.nodes, "random", inputs, ports, weights)
    return Trial(graph, feeds, draft.flags, draft.images)
