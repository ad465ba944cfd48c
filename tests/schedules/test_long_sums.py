"""The error of a sum hardly grows with its length, in any layout and under any operator."""

import numpy as np
import pytest

from harness import ARM, floats, make_model, noise

# Equal terms are the worst, since all their roundings go one way.
TENTH = float(np.float32(0.1))
BOUND = 1e-5


def assert_relative(got, expected, bound=BOUND):
    np.testing.assert_allclose(got, np.broadcast_to(expected, got.shape), rtol=bound)


def test_a_hundred_million_terms(nncc):
    """The terms are one value that a view repeats, so they take no memory."""
    shapes = {"row": [10**8], "columns": [10**8, 8], "plane": [10**4, 1, 10**4]}
    model = make_model(
        """a = Expand(x, row)  p = ReduceSum(a)
           b = Expand(eight, columns)  q = ReduceSum(b, first)
           c = Expand(x, plane)  r = ReduceMean(c)""",
        {"x": [1], "eight": [1, 8]},
        shapes | {"first": [0]},
        outputs="pqr",
    )
    got = nncc.run(model, {"x": floats([TENTH]), "eight": floats([[TENTH] * 8])})
    for name, terms in {"p": 10**8, "q": 10**8, "r": 1}.items():
        assert_relative(got[name], terms * TENTH)


@pytest.mark.parametrize("flags", [[], ARM], ids=["local", "arm"])
@pytest.mark.parametrize("size", ["", "--dim=n=1..400:7"], ids=["fixed", "open"])
def test_every_choice_of_axes(nncc, flags, size):
    x = np.full((3, 397, 301, 5), TENTH, "f")
    x[..., 1::2] = np.abs(noise(3, 397, 301, 2)) + 1
    choices = {"a": (0, 1, 2, 3), "b": (1, 2), "c": (0, 1, 2), "d": (1,), "e": (1, 3), "f": (2, 3)}
    body = " ".join(f"{name} = ReduceSum<keepdims = 0>(x, {name}_axes)" for name in choices)
    axes = {f"{name}_axes": choice for name, choice in choices.items()}
    model = make_model(body, {"x": [3, "n" if size else 397, 301, 5]}, axes, outputs=choices)
    got = nncc.run(model, {"x": x}, *size.split(), *flags)
    for name, choice in choices.items():
        assert_relative(got[name], x.astype(float).sum(choice))


@pytest.mark.parametrize(
    ("body", "shape", "factor"),
    [
        ("y = GlobalAveragePool(x)", (1, 3, 700, 701), 1),
        ("y = AveragePool<kernel_shape = [50000, 3]>(x)", (1, 3, 50001, 4), 1),
        ("y = ReduceL2(x)", (1000, 1000), 1000),
        ("y = Softmax(x)", (2, 1000003), 1 / TENTH / 1000003),
        ("y = Softmax<axis = 0>(x)", (300007, 9), 1 / TENTH / 300007),
        ("t = Transpose(x)  y = MatMul(x, t)", (5, 400009), 400009 * TENTH),
        ("t = Transpose(x)  y = MatMul(t, x)", (100003, 19), 100003 * TENTH),
        ("y = MatMul(x, narrow)", (3, 100003), 100003 * TENTH),
        ("y = MatMul(x, wide)", (7, 100003), 100003 * TENTH),
        ("y = Conv(x, long)", (1, 4, 25010), 100000 * TENTH),
        ("y = Conv<group = 4>(x, tall)", (1, 4, 50002, 5), 100000 * TENTH),
    ],
)
def test_operators_that_sum(nncc, body, shape, factor):
    shapes = {"narrow": (100003, 1), "wide": (100003, 17), "long": (9, 4, 25000)}
    shapes["tall"] = (4, 1, 50000, 2)
    weights = {name: np.full(each, TENTH, "f") for name, each in shapes.items() if name in body}
    assert_relative(nncc.compute(body, {"x": np.full(shape, TENTH, "f")}, weights), factor * TENTH)


def test_attention_over_many_keys(nncc):
    keys = 100003
    inputs = {"q": noise(5, 4), "k": np.ones((4, keys), "f"), "v": np.full((keys, 9), TENTH, "f")}
    y = nncc.compute("s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v)", inputs)
    assert_relative(y, TENTH)


def test_a_long_product(nncc):
    x = 1 + noise(2, 1000003) * np.float32(1e-4)
    y = nncc.compute("y = ReduceProd<axes = [1], keepdims = 0>(x)", {"x": x})
    assert_relative(y, x.astype(float).prod(1), 2e-7)


def test_many_updates_of_one_element(nncc):
    count = 1000003
    inputs = {"x": floats([1, 2]), "i": np.ones((count, 1), np.int64)}
    inputs["u"] = np.full(count, TENTH, "f")
    y = nncc.compute('y = ScatterND<reduction = "add">(x, i, u)', inputs, opset=16)
    assert_relative(y, [1, 2 + count * TENTH])


def normalized(x, axes):
    x = x.astype(float)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_instance_norm_of_a_convolution_at_1080p(nncc):
    x = np.abs(noise(1, 1, 1080, 1920)) + 3
    weights = {"w": floats([1, 2, -4, 8]).reshape(4, 1, 1, 1), "g": np.ones(4, "f")}
    weights["b"] = np.zeros(4, "f")
    y = nncc.compute("c = Conv(x, w)  y = InstanceNormalization(c, g, b)", {"x": x}, weights)
    np.testing.assert_allclose(y, normalized(x * weights["w"].reshape(4, 1, 1), (2, 3)), 0, 1e-5)


@pytest.mark.parametrize("width", [37, 768, 100003])
def test_layer_norm_loses_nothing_to_a_large_mean(nncc, width):
    x = noise(3, width) + 10_000
    y = nncc.compute("y = LayerNormalization(x, g)", {"x": x}, {"g": np.ones(width, "f")}, opset=17)
    np.testing.assert_allclose(y, normalized(x, 1), 0, 2e-6)
