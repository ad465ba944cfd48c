"""Every convolution with few or awkward numbers of channels, in graphs of several each."""

import itertools
import math

import numpy as np
import onnx

from trials import Trial

CHANNELS = [1, 2, 3, 4, 5, 8, 17]
# Kernel, stride and dilation.
WINDOWS = [(1, 1, 1), (1, 2, 1), (2, 2, 1), (3, 1, 1), (3, 2, 1), (3, 1, 2), (3, 2, 3), (5, 1, 1)]
# The rank, the window and the number of outputs. A graph has each number of inputs.
CASES = list(itertools.product([1, 2, 3], WINDOWS, CHANNELS))


def convolution_trial(seed):
    """Case `seed` modulo their number. The seed also picks sizes, pads, groups and layouts."""
    rank, (taps, stride, dilation), outputs = CASES[seed % len(CASES)]
    random = np.random.default_rng(seed)
    reach = (taps - 1) * dilation
    nodes, weights, shapes, flags = [], [], {}, []
    # The least and the most of each size. A few graphs have one range, which costs more to compile.
    spans = [[reach + int(random.integers(1, 40 // rank**2 + 2))] * 2 for _ in range(rank)]
    if random.random() < 0.15:
        spans[-1][0] = reach + 1
        spans[-1][1] += 1
        flags = ["--dim", "width={}..{}".format(*spans[-1])]

    for inputs in CHANNELS:
        x, y, w = (f"{role}{inputs}" for role in "xyw")
        groups = math.gcd(inputs, outputs) if random.random() < 0.2 else 1
        filters = random.standard_normal([outputs, inputs // groups, *[taps] * rank], "f")
        weights.append(onnx.numpy_helper.from_array(filters * filters[0].size ** -0.5, w))
        # A model's ends have the channels first, and the layers between them have them last.
        reads_last, writes_last = random.random(2) < 0.6
        batch = int(random.choice([1, 1, 2]))
        shapes[x] = [batch, *spans, inputs] if reads_last else [batch, inputs, *spans]
        source, result = f"{x}_first" if reads_last else x, f"{y}_first" if writes_last else y
        if reads_last:
            order = [0, rank + 1, *range(1, rank + 1)]
            nodes.append(onnx.helper.make_node("Transpose", [x], [source], perm=order))
        attributes = {
            "strides": [stride] * rank,
            "dilations": [dilation] * rank,
            "pads": [int(random.choice([0, reach // 2]))] * (2 * rank),
        }
        nodes.append(
            onnx.helper.make_node("Conv", [source, w], [result], group=groups, **attributes)
        )
        if writes_last:
            order = [0, *range(2, rank + 2), 1]
            nodes.append(onnx.helper.make_node("Transpose", [result], [y], perm=order))

    def sizes(shape, choose):
        return [size if isinstance(size, int) else choose(*size) for size in shape]

    def declared(least, most):
        return least if least == most else "width"

    graph = onnx.helper.make_graph(
        nodes,
        "convolutions",
        [
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes(shape, declared))
            for name, shape in shapes.items()
        ],
        [onnx.helper.make_empty_tensor_value_info(f"y{inputs}") for inputs in CHANNELS],
        weights,
    )
    feeds = [
        {name: random.standard_normal(sizes(shape, end), "f") for name, shape in shapes.items()}
        for end in ([min, max] if flags else [max])
    ]
    return Trial(graph, feeds, flags)
