"""Trains shapes.onnx, a small CNN that tells four outlines apart, on pictures that it draws.

It needs only NumPy and onnx:  .venv/bin/python examples/shapes/train.py
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]

SIDE = 20
CLASSES = ["circle", "square", "diamond", "cross"]
GRAPH = """
<ir_version: 8, opset_import: ["": 13]>
shapes (float[1, 1, 20, 20] picture) => (float[1, 4] probabilities) {
    conv1 = Conv<strides = [2, 2]>(picture, w1, b1)
    relu1 = Relu(conv1)
    conv2 = Conv(relu1, w2, b2)
    relu2 = Relu(conv2)
    features = ReduceMean<axes = [2, 3], keepdims = 0>(relu2)
    scores = Gemm<transB = 1>(features, w3, b3)
    probabilities = Softmax(scores)
}
"""


def draw(random: np.random.Generator, count: int) -> tuple[Array, Array]:
    """Noisy outlines of random size and place, and their classes."""
    labels = random.integers(len(CLASSES), size=count)
    radius = random.uniform(4.5, 7.5, (count, 1, 1))
    centre = random.uniform(8, 11, (2, count, 1, 1))
    y, x = np.abs(np.indices((SIDE, SIDE))[:, None] - centre)
    distances = [
        np.hypot(x, y) - radius,
        np.maximum(x, y) - radius,
        (x + y - radius) * 0.7,
        np.where(np.maximum(x, y) < radius, np.minimum(x, y), SIDE),
    ]
    outlines = np.abs(np.choose(labels[:, None, None], distances)) < 0.7
    noise = random.normal(size=outlines.shape) * random.uniform(0, 0.15, (count, 1, 1))
    return (outlines + noise)[:, None], labels


def gradients(weights: Weights, pictures: Array, labels: Array) -> tuple[Weights, float]:
    """The gradients of the cross-entropy, and the share of right answers."""
    patches1 = sliding_window_view(pictures, (4, 4), (2, 3))[:, :, ::2, ::2]
    conv1 = np.einsum("ncyxij,ocij->noyx", patches1, weights["w1"], optimize=True)
    relu1 = np.maximum(conv1 + weights["b1"][:, None, None], 0)
    patches2 = sliding_window_view(relu1, (3, 3), (2, 3))
    conv2 = np.einsum("ncyxij,ocij->noyx", patches2, weights["w2"], optimize=True)
    relu2 = np.maximum(conv2 + weights["b2"][:, None, None], 0)
    features = relu2.mean((2, 3))
    scores = features @ weights["w3"].T + weights["b3"]
    powers = np.exp(scores - scores.max(1, keepdims=True))

    to_scores = powers / powers.sum(1, keepdims=True) - np.eye(len(CLASSES))[labels]
    to_conv2 = (to_scores @ weights["w3"])[..., None, None] * (relu2 > 0) / relu2[0, 0].size
    spread = sliding_window_view(np.pad(to_conv2, [(0, 0), (0, 0), (2, 2), (2, 2)]), (3, 3), (2, 3))
    flipped = weights["w2"][..., ::-1, ::-1]
    to_conv1 = np.einsum("noyxij,ocij->ncyx", spread, flipped, optimize=True) * (relu1 > 0)
    result = {
        "w1": np.einsum("noyx,ncyxij->ocij", to_conv1, patches1, optimize=True),
        "b1": to_conv1.sum((0, 2, 3)),
        "w2": np.einsum("noyx,ncyxij->ocij", to_conv2, patches2, optimize=True),
        "b2": to_conv2.sum((0, 2, 3)),
        "w3": to_scores.T @ features,
        "b3": to_scores.sum(0),
    }
    return result, float((scores.argmax(1) == labels).mean())


def train(random: np.random.Generator, steps: int) -> Weights:
    """RMSprop with a falling rate."""
    weights: Weights = {}
    for layer, shape in enumerate([(16, 1, 4, 4), (32, 16, 3, 3), (len(CLASSES), 32)], 1):
        weights[f"w{layer}"] = random.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))
        weights[f"b{layer}"] = np.zeros(shape[0])
    squares = {name: np.ones_like(value) for name, value in weights.items()}
    for step in range(steps):
        for name, gradient in gradients(weights, *draw(random, 32))[0].items():
            squares[name] = 0.95 * squares[name] + 0.05 * gradient**2
            weights[name] -= 0.01 * (1 - step / steps) * gradient / np.sqrt(squares[name] + 1e-8)
    return weights


def main() -> None:
    random = np.random.default_rng(0)
    weights = train(random, 1000)
    print(f"accuracy on new pictures: {gradients(weights, *draw(random, 2000))[1]:.1%}")
    model = onnx.parser.parse_model(GRAPH)
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value.astype(np.float32), name))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("shapes.onnx"))


if __name__ == "__main__":
    main()
