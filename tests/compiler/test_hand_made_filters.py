"""What a model computes exactly stays exact, and no folding leaves the range of a float."""

import numpy as np
import pytest

from harness import ARM, floats, make_model, noise, onnx_runtime

CONV = "Conv<pads = [1, 1, 1, 1]>"
SOBEL = floats([[1, 0, -1], [2, 0, -2], [1, 0, -1]])


def schedules(nncc, model):
    return [kernel["schedule"].split()[0] for kernel in nncc.build(model)["kernels"]]


def integers(*shape, most=255):
    return np.random.default_rng(0).integers(0, most + 1, shape).astype("f")


@pytest.mark.parametrize("flags", [[], ARM], ids=["local", "arm"])
@pytest.mark.parametrize(
    "kernel",
    [np.ones((3, 3)), SOBEL, np.outer([1, 2, 1], [1, 2, 1]) / 16, SOBEL * 100],
    ids=["ones", "sobel", "binomial", "hundreds"],
)
def test_sums_of_integers_are_exact(nncc, kernel, flags):
    inputs = {"x": integers(1, 32, 25, 26)}
    model = make_model(f"y = {CONV}(x, w)", inputs, {"w": floats(np.tile(kernel, (32, 32, 1, 1)))})
    (expected,) = onnx_runtime(model).run(None, inputs)
    np.testing.assert_array_equal(nncc.run(model, inputs, *flags)["y"], expected)


@pytest.mark.parametrize("first", [None, 1 / 9, SOBEL / 273])
def test_one_such_filter_among_trained_ones_rules_out_winograd(nncc, first):
    weights = noise(32, 32, 3, 3) / 17
    weights[5] = 0
    if first is not None:
        weights[7] = first
    model = make_model(f"y = {CONV}(x, w)", {"x": [1, 32, 24, 24]}, {"w": weights})
    assert any("winograd" in name for name in schedules(nncc, model)) == (first is None)


@pytest.mark.parametrize("side", [3, 5, 7, 11])
@pytest.mark.parametrize(
    "mean",
    [
        "s = Conv(x, box)  m = Div(s, area)",
        "s = Conv<group = 3>(x, boxes)  m = Div(s, area)",
        "m = AveragePool<kernel_shape = [SIDE, SIDE]>(x)",
        "f = Reshape(x, rows)  s = MatMul(f, ones)  m = Div(s, area)",
    ],
    ids=["conv", "depthwise", "pool", "matmul"],
)
def test_the_mean_of_a_flat_picture_is_its_value(nncc, mean, side):
    x = np.broadcast_to(floats(range(256)).reshape(256, 1, 1, 1), (256, 3, side, side)).copy()
    weights = {
        "box": floats(np.eye(3)[..., None, None] * np.ones((side, side))),
        "boxes": np.ones((3, 1, side, side), "f"),
        "ones": np.ones((side * side, 1), "f"),
        "rows": [256, 3, 1, -1],
        "area": floats(side * side),
    }
    y = nncc.compute(f"{mean.replace('SIDE', str(side))}  y = Cast<to = 2>(m)", {"x": x}, weights)
    np.testing.assert_array_equal(y, x[..., :1, :1].astype(np.uint8), strict=True)


@pytest.mark.parametrize(
    ("data", "weight", "scales"),
    [(1e-30, 1e20, (1e20, 1)), (1e30, 1e-20, (1e-25, 1)), (1e-30, 1, (1e25, 1e25))],
    ids=["weights overflow", "weights vanish", "scales overflow"],
)
def test_no_scale_is_folded_out_of_range(nncc, data, weight, scales):
    x, w = np.abs(noise(4, 24) * floats(data)), np.abs(noise(24, 9, seed=1) * floats(weight))
    weights = {"w": w, "a": floats(scales[0]), "b": floats(scales[1])}
    y = nncc.compute("p = MatMul(x, w)  q = Mul(p, a)  y = Mul(q, b)", {"x": x}, weights)
    np.testing.assert_allclose(y, x.astype(float) @ w * scales[0] * scales[1], rtol=1e-5)
