import numpy as np
import pytest

from graph_defs import compute, const, node, placeholder, save_graph
from harness import assert_close, floats, noise


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"half_pixel_centers": True}, [0, 1, 3, 4]),
        ({"align_corners": True}, [0, 4 / 3, 8 / 3, 4]),
        ({}, [0, 2, 4, 4]),
    ],
)
def test_resize_bilinear(nncc, flags, expected):
    x = floats([0, 4]).reshape(1, 1, 2, 1)
    assert_close(compute(nncc, "ResizeBilinear", x, [1, 4], **flags).ravel(), expected)


def test_lrn_does_not_divide_alpha_by_the_size(nncc):
    x = floats([1, 2, 3]).reshape(1, 1, 1, 3)
    got = compute(nncc, "LRN", x, depth_radius=1, alpha=1.0, beta=1.0, bias=1.0)
    assert_close(got.ravel(), [1 / 6, 2 / 15, 3 / 14])


def test_batch_norm_in_training_mode_uses_the_batch(nncc):
    x, none = floats([1, 3]).reshape(1, 1, 2, 1), floats([])
    got = compute(nncc, "FusedBatchNormV3", x, [1.0], [0.0], none, none, epsilon=0.001)
    assert_close(got.ravel(), [-0.9995, 0.9995], 1e-5)
    assert "warning" not in nncc("build", "graph.pbtxt").stderr
    compute(nncc, "FusedBatchNorm", x, [2.0], [1.0], none, none, is_training=True)
    assert "may be a mistake in the export" in nncc("build", "graph.pbtxt").stderr


CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("bounds", "masks", "expected"),
    [
        (
            ([0, 0, 2], [0, 1, 0], [1, 1, 1]),
            {"ellipsis_mask": 1, "begin_mask": 2, "end_mask": 4},
            floats([[[2, 3]], [[14, 15]]]),
        ),
        (
            ([-1, 0, 0], [0, 0, 0], [1, 1, -2]),
            {"shrink_axis_mask": 1, "new_axis_mask": 2, "begin_mask": 4, "end_mask": 4},
            CUBE[-1, None, ::-2],
        ),
        (([0, 9], [0, -9], [1, -1]), {"ellipsis_mask": 1}, CUBE[..., 9:-9:-1]),
    ],
)
def test_strided_slice(nncc, bounds, masks, expected):
    assert_close(compute(nncc, "StridedSlice", CUBE, *bounds, **masks), expected)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("FloorDiv", [-4, -4, 3]),
        ("TruncateDiv", [-3, -3, 3]),
        ("FloorMod", [1, -1, -1]),
        ("TruncateMod", [-1, 1, -1]),
    ],
)
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_division_rounds_as_its_name_says(nncc, op, expected, dtype):
    a, b = np.array([[-7, 7, -7], [2, -2, -2]], dtype)
    assert compute(nncc, op, a, b).tolist() == expected


CURVES = [
    "Sin",
    "Cos",
    "Tan",
    "Asin",
    "Acos",
    "Atan",
    "Sinh",
    "Cosh",
    "Asinh",
    "Acosh",
    "Atanh",
    "Expm1",
    "Log1p",
    "Sign",
]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 2e-14)])
def test_curves_are_good_to_a_few_ulp_and_keep_nan(nncc, dtype, tolerance):
    sizes = [0, 1e-20, 1e-4, 0.3, 0.5, 0.999, 1, 1.001, 2, 7, 50, 89, 1234, np.inf, np.nan]
    x = np.array(sizes + [-size for size in sizes], dtype)
    graph = save_graph(
        nncc,
        placeholder("x", x.shape, "DT_FLOAT" if dtype == np.float32 else "DT_DOUBLE"),
        *(node(name, name, "x") for name in CURVES),
    )
    for name, got in nncc.run(graph, {"x": x}).items():
        with np.errstate(all="ignore"):
            expected = getattr(np, name.lower())(x.astype(np.float64)).astype(dtype)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=0, err_msg=name)


def test_atan2_in_every_quadrant_and_on_the_axes(nncc):
    y, x = map(floats, np.meshgrid(*[[-np.inf, -3, -0.0, 0, 1e-3, 2, np.inf, np.nan]] * 2))
    assert_close(compute(nncc, "Atan2", y, x), np.arctan2(y, x))


def test_top_k_takes_the_earlier_of_equals(nncc):
    graph = save_graph(nncc, placeholder("x", [2, 5]), const("k", 3), node("y", "TopKV2", "x", "k"))
    got = nncc.run(graph, {"x": floats([[1, 5, 5, 0, 2], [3, 3, 3, 3, 9]])})
    assert got["y"].tolist() == [[5, 5, 2], [9, 3, 3]]
    assert got["y:1"].tolist() == [[1, 2, 4], [4, 0, 1]]


@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("abc,cde->abde", (2, 3, 4), (4, 5, 6)),
        ("aecd,abcd->acbe", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("...ij,...jk->...ki", (2, 1, 3, 4), (5, 4, 2)),
        ("ij,kl->li", (2, 3), (4, 5)),
    ],
)
def test_einsum(nncc, equation, left, right):
    a, b = noise(*left), noise(*right, seed=1)
    assert_close(compute(nncc, "Einsum", a, b, equation=equation), np.einsum(equation, a, b), 1e-5)


def test_gather_with_batch_axes(nncc):
    x, indices = noise(2, 3, 4), np.array([[3, 0], [1, 1]], np.int32)
    got = compute(nncc, "GatherV2", x, indices, 2, batch_dims=1)
    assert_close(got, np.stack([x[i][:, indices[i]] for i in range(2)]))


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_same_padding_puts_the_odd_pixel_at_the_end(nncc, layout):
    sizes, strides = (
        ((1, 1, 4, 1), [1, 1, 2, 1]) if layout == "NHWC" else ((1, 1, 1, 4), [1, 1, 1, 2])
    )
    x, weights = floats([1, 2, 3, 4]).reshape(sizes), np.ones((1, 3, 1, 1), np.float32)
    got = compute(nncc, "Conv2D", x, weights, strides=strides, padding="SAME", data_format=layout)
    assert got.ravel().tolist() == [6, 7]


def test_space_to_batch_around_a_convolution_is_one_dilated_convolution(nncc):
    x, weights, ones = noise(1, 9, 7, 4), noise(3, 3, 4, 8, seed=1), [1, 1, 1, 1]
    expected = compute(nncc, "Conv2D", x, weights, strides=ones, dilations=[1, 2, 2, 1])
    plain = [kernel["summary"] for kernel in nncc.build("graph.pbtxt")["kernels"]]
    graph = save_graph(
        nncc,
        placeholder("x", x.shape),
        const("w", weights),
        const("block", [2, 2]),
        const("pads", [[2, 3], [2, 3]]),
        const("crops", [[0, 1], [0, 1]]),
        node("a", "SpaceToBatchND", "x", "block", "pads"),
        node("b", "Conv2D", "a", "w", strides=ones, padding="VALID"),
        node("y", "BatchToSpaceND", "b", "block", "crops"),
    )
    assert_close(nncc.run(graph, {"x": x})["y"], expected, 0)
    assert [kernel["summary"] for kernel in nncc.build(graph)["kernels"]] == plain


def test_spelled_out_batch_norm_prelu_and_swish_fuse_into_the_convolution(nncc):
    graph = save_graph(
        nncc,
        placeholder("x", [1, 6, 6, 8]),
        const("w", noise(1, 1, 8, 8)),
        *(const(name, noise(8, seed=i) ** 2) for i, name in enumerate(["mean", "var", "alpha"])),
        node("conv", "Conv2D", "x", "w", strides=[1, 1, 1, 1]),
        node("centred", "Sub", "conv", "mean"),
        node("scale", "Rsqrt", "var"),
        node("normal", "Mul", "centred", "scale"),
        node("positive", "Relu", "normal"),
        node("minus", "Neg", "normal"),
        node("negative", "Relu", "minus"),
        node("leak", "Mul", "alpha", "negative"),
        node("prelu", "Sub", "positive", "leak"),
        node("gate", "Sigmoid", "prelu"),
        node("y", "Mul", "prelu", "gate"),
    )
    assert len(nncc.build(graph)["kernels"]) == 1
    nncc("verify", graph)


def test_an_attribute_that_nncc_does_not_know_is_an_error(nncc):
    graph = save_graph(nncc, placeholder("x", [2]), node("y", "Relu", "x", ceiling=6))
    assert "node 'y' (Relu): the attribute 'ceiling' is not supported" in nncc.refuses(graph)
