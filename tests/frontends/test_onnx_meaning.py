"""Operators whose exact meaning compilers are known to get wrong."""

import numpy as np
import pytest

from harness import assert_close, floats, make_model, noise

LOWEST = np.finfo(np.float32).min
NONE = floats([])


def line(*values):
    return floats([[values]])


def long(values):
    """Each value 67 times over, to reach both a vector loop and its tail."""
    return np.repeat(floats(values), 67)


def test_nearest_resize_uses_the_given_scale(nncc):
    y = nncc.compute(
        'y = Resize(x, "", s)', {"x": floats([[[[0, 1, 2]]]])}, {"s": floats([1, 1, 1, 1.5])}
    )
    assert_close(y, [[[[0, 0, 1, 2]]]])


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("half_pixel", [0, 1, 3, 4]),
        ("align_corners", [0, 4 / 3, 8 / 3, 4]),
        ("asymmetric", [0, 2, 4, 4]),
    ],
)
def test_linear_resize_coordinates(nncc, mode, expected):
    body = f'y = Resize<mode = "linear", coordinate_transformation_mode = "{mode}">(x, r, s, n)'
    y = nncc.compute(body, {"x": floats([[[[0, 4]]]])}, {"r": NONE, "s": NONE, "n": [1, 1, 1, 4]})
    assert_close(y, [[[expected]]])


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ('y = Upsample<mode = "linear", scales = [1.0, 1.0, 1.0, 2.0]>(x)', 7),
        ('y = Upsample<mode = "linear">(x, s)', 9),
        ('y = Resize<mode = "linear">(x, s)', 10),
    ],
)
def test_old_resizes_are_asymmetric(nncc, body, opset):
    y = nncc.compute(body, {"x": floats([[[[0, 4]]]])}, {"s": floats([1, 1, 1, 2])}, opset)
    assert_close(y, [[[[0, 2, 4, 4]]]])


def test_ceil_mode_does_not_count_the_overhang(nncc):
    body = """y = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1,
                              count_include_pad = 1>(x)"""
    assert_close(nncc.compute(body, {"x": line(1, 2, 3, 4, 5)}, opset=19), line(1.5, 3.5, 5))


def test_max_pool_ignores_its_padding(nncc):
    body = 'y = MaxPool<kernel_shape = [2], strides = [2], auto_pad = "SAME_UPPER">(x)'
    assert_close(nncc.compute(body, {"x": line(-1, -2, -3)}, opset=12), line(-1, -3))


@pytest.mark.parametrize(("mode", "expected"), [("SAME_UPPER", [6, 7]), ("SAME_LOWER", [3, 9])])
def test_auto_pad_puts_the_odd_pad_at_the_right_end(nncc, mode, expected):
    body = f'y = Conv<strides = [2], auto_pad = "{mode}">(x, w)'
    assert_close(nncc.compute(body, {"x": line(1, 2, 3, 4)}, {"w": line(1, 1, 1)}), line(*expected))


def test_a_window_may_lie_wholly_on_padding(nncc):
    x = noise(1, 8, 1)
    body = "y = Conv<dilations = [2], pads = [1, 1], group = 8>(x, w)"
    assert_close(nncc.compute(body, {"x": x}, {"w": noise(8, 1, 2)}), 0 * x)


def test_conv_transpose_output_padding(nncc):
    body = "y = ConvTranspose<strides = [2], pads = [1, 1], output_padding = [1]>(x, w)"
    assert_close(nncc.compute(body, {"x": line(1, 2)}, {"w": line(1, 1, 1)}), line(1, 3, 2, 2))


@pytest.mark.parametrize(("opset", "share"), [(11, 0.25), (13, 0.5)])
def test_softmax_axis_changes_with_the_opset(nncc, opset, share):
    y = nncc.compute("y = Softmax(x)", {"x": np.zeros((1, 2, 2), np.float32)}, opset=opset)
    assert_close(y, np.full((1, 2, 2), share))


def test_reduce_sum_without_axes(nncc):
    x = floats([[1, 2], [3, 4]])
    assert_close(nncc.compute("y = ReduceSum(x)", {"x": x}), [[10]])
    assert_close(nncc.compute("y = ReduceSum<noop_with_empty_axes = 1>(x)", {"x": x}), x)


def test_lrn_divides_alpha_by_its_size(nncc):
    x = floats([1, 2, 3]).reshape(1, 3, 1, 1)
    y = nncc.compute("y = LRN<size = 3, alpha = 3.0, beta = 1.0>(x)", {"x": x})
    assert_close(y.ravel(), [1 / 6, 2 / 15, 3 / 14])


def test_lrn_of_even_size_looks_further_up(nncc):
    x = floats([1, 2, 3]).reshape(1, 3, 1, 1)
    y = nncc.compute("y = LRN<size = 2, alpha = 2.0, beta = 1.0>(x)", {"x": x})
    assert_close(y.ravel(), [1 / 6, 2 / 14, 3 / 10])


def test_slice_backwards(nncc):
    weights = {"a": [4], "b": [0], "axes": [0], "step": [-1]}
    y = nncc.compute("y = Slice(x, a, b, axes, step)", {"x": floats(range(5))}, weights)
    assert_close(y, [4, 3, 2, 1])


def test_gather_counts_from_the_end(nncc):
    x, i = floats([10, 20, 30]), np.array([-1, -3])
    assert_close(nncc.compute("y = Gather(x, i)", {"x": x}, {"i": i}), [30, 10])
    assert_close(nncc.compute("y = Gather(x, i)", {"x": x, "i": i}), [30, 10])


def test_integer_division_and_both_remainders(nncc):
    inputs = {"a": np.int32([-7, 7, -7]), "b": np.int32([2, -2, -2])}
    assert nncc.compute("y = Div(a, b)", inputs).tolist() == [-3, -3, 3]
    assert nncc.compute("y = Mod(a, b)", inputs).tolist() == [1, -1, -1]
    assert nncc.compute("y = Mod<fmod = 1>(a, b)", inputs).tolist() == [-1, 1, -1]


def test_two_casts_are_not_one(nncc):
    y = nncc.compute("i = Cast<to = 6>(x)  y = Cast<to = 9>(i)", {"x": floats([-0.2, 0.9, 1.5])})
    assert y.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("operator", "x", "expected"),
    [
        ("Sigmoid", [-100, 100], [0, 1]),
        ("Softplus", [100], [100]),
        ("Tanh", [np.nan], [np.nan]),
        ("Relu", [np.nan, -np.inf, np.inf], [np.nan, 0, np.inf]),
    ],
)
def test_extreme_values(nncc, operator, x, expected):
    assert_close(nncc.compute(f"y = {operator}(x)", {"x": long(x)}), long(expected))


@pytest.mark.parametrize("copies", [1, 67])
def test_softmax_of_extreme_values(nncc, copies):
    x = [[1000, 1000], [0, -np.inf], [0, LOWEST], [LOWEST, LOWEST], [-np.inf, -np.inf]]
    expected = [[0.5, 0.5], [1, 0], [1, 0], [0.5, 0.5], [np.nan, np.nan]]
    y = nncc.compute("y = Softmax(x)", {"x": np.repeat(floats(x), copies, 1)})
    assert_close(y * copies, np.repeat(expected, copies, 1))


def test_reductions_keep_nan(nncc):
    x = np.zeros((67, 67), np.float32)
    x[np.arange(1, 67), np.arange(1, 67)] = np.nan
    for axis in (0, 1):
        y = nncc.compute(f"y = ReduceMax<axes = [{axis}], keepdims = 0>(x)", {"x": x})
        assert_close(y, [0] + [np.nan] * 66)


def test_division_by_a_constant_zero(nncc):
    y = nncc.compute("y = Div(x, z)", {"x": long([-1, 0])}, {"z": long([0, 0])})
    assert_close(y, long([-np.inf, np.nan]))


def test_normalization_centres_before_squaring(nncc):
    weights = {"s": floats([1]), "b": floats([0])}
    y = nncc.compute(
        "y = InstanceNormalization(x, s, b)", {"x": line(80000, 80001, 80002, 80003)}, weights
    )
    assert_close(y, line(-1.342, -0.447, 0.447, 1.342), 1e-3)


def test_layer_normalization_centres_before_squaring(nncc):
    x = floats([80000, 80001, 80002, 80003])
    got = nncc.compute("y = LayerNormalization(x, g)", {"x": x}, {"g": np.ones(4, "f")}, opset=17)
    assert_close(got, [-1.3416, -0.4472, 0.4472, 1.3416], 1e-4)


def test_shape_arithmetic_as_pytorch_exports_view(nncc):
    body = """s = Shape(x)  n = Gather(s, zero)  u = Unsqueeze(n, axes)
              t = Concat<axis = 0>(u, rest)  y = Reshape(x, t)"""
    model = make_model(body, {"x": ["batch", 3, 4]}, {"zero": 0, "axes": [0], "rest": [-1]})
    for batch in (1, 2):
        x = noise(batch, 3, 4)
        assert_close(nncc.run(model, {"x": x})["y"], x.reshape(batch, 12))


def test_named_sizes_pass_through_resize_and_concat(nncc):
    body = """p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  s = Shape(x)
              r = Resize(p, "", "", s)  y = Concat<axis = 1>(x, r)"""
    model = make_model(body, {"x": [1, 3, "height", "width"]})
    manifest = nncc.build(model, "--dim", "height=7", "--dim", "width=10")
    assert manifest["outputs"][0]["shape"] == [1, 6, 7, 10]


def test_a_scalar_stays_rank_zero(nncc):
    assert_close(nncc.compute("y = Add(a, b)", {"a": floats(2), "b": floats(3)}), 5)


def test_empty_tensors(nncc):
    assert_close(
        nncc.compute("y = Concat<axis = 0>(a, b)", {"a": NONE, "b": floats([1, 2])}), [1, 2]
    )
    x = np.zeros((2, 0), np.float32)
    assert_close(
        nncc.compute("y = ReduceSum<keepdims = 0>(x, axes)", {"x": x}, {"axes": [1]}), [0, 0]
    )
    assert_close(
        nncc.compute("y = ReduceMax<axes = [1], keepdims = 0>(x)", {"x": x}), [-np.inf] * 2
    )
    assert nncc.compute("y = Relu(x)", {"x": x}).shape == (2, 0)


@pytest.mark.parametrize("arguments", ["x", 'x, "", ""', "x, none, none"])
def test_an_optional_input_may_be_absent_unnamed_or_empty(nncc, arguments):
    x = floats([-5, 5])
    assert_close(nncc.compute(f"y = Clip({arguments})", {"x": x}, {"none": NONE}), x)


def test_an_output_may_be_an_input_a_constant_or_listed_twice(nncc):
    x, c = floats([1, -2]), floats([7])
    model = make_model("y = Neg(x)", {"x": x}, {"c": c}, outputs=["y", "x", "c", "y"])
    assert [output["name"] for output in nncc.build(model)["outputs"]] == ["y", "x", "c", "y"]
    outputs = nncc.run(model, {"x": x})
    assert {name: value.tolist() for name, value in outputs.items()} == {
        "y": [-1, 2],
        "x": [1, -2],
        "c": [7],
    }


def test_dropout_disappears_unless_it_trains(nncc):
    weights = {"ratio": floats(0.5), "off": np.bool_(False), "on": np.bool_(True)}
    x = noise(9)
    assert_close(nncc.compute("y, mask = Dropout(x, ratio, off)", {"x": x}, weights), x)
    assert "training mode" in nncc.refuses(
        make_model("y = Dropout(x, ratio, on)", {"x": x}, weights)
    )


def test_grouped_convolution_then_lrn_as_in_alexnet(nncc):
    body = """c = Conv<group = 2, pads = [2, 2, 2, 2]>(x, w)  r = Relu(c)  n = LRN<size = 5>(r)
              y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [0, 0, 1, 1]>(n)"""
    model = make_model(body, {"x": [1, 6, 13, 13]}, {"w": noise(14, 3, 5, 5)}, opset=9)
    assert "agrees" in nncc("verify", nncc.save(model)).stdout
