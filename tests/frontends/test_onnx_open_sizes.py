"""One build for a range of sizes, and sizes that the data decide."""

import numpy as np
import pytest

from harness import assert_one_build_agrees, floats, make_model, noise, parse_model

IMAGE_WEIGHTS = {
    "w": noise(6, 4, 3, 3),
    "up": noise(4, 3, 4, 4),
    "scales": floats([1, 1, 2, 1.5]),
    "gain": noise(4),
    "zero": [0],
    "one": [1],
    "two": [2],
    "minus_one": [-1],
    "end": [2**63 - 1],
    "pads": [0, 0, 1, 2, 0, 0, 2, 1],
}
ON_IMAGES = {
    "same_padding": 'y = Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)',
    "ceil_mode": "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)",
    "same_average": "y = AveragePool<kernel_shape = [3, 2], strides = [2, 2],"
    ' auto_pad = "SAME_LOWER">(x)',
    "global_pool": "a = GlobalAveragePool(x)  y = Mul(x, a)",
    "transposed": "y = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(x, up)",
    "nearest": "y = Resize(x, , scales)",
    "linear": 'y = Resize<mode = "linear">(x, , scales)',
    "skip_connection": """a = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  s = Shape(x)
        b = Resize<mode = "linear">(a, , , s)  y = Concat<axis = 1>(x, b)""",
    "instance_norm": "y = InstanceNormalization(x, gain, gain)",
    "reflection": 'y = Pad<mode = "reflect">(x, pads)',
    "pixel_shuffle": "y = DepthToSpace<blocksize = 2>(x)",
    "view": """s = Shape(x)  n = Slice(s, zero, two)  t = Concat<axis = 0>(n, minus_one)
        a = Reshape(x, t)  b = Transpose<perm = [0, 2, 1]>(a)  y = Softmax<axis = 1>(b)""",
    "crop": "a = Slice(x, one, minus_one, two)  y = Slice(a, one, end, minus_one, two)",
    "area": "s = Shape(x)  n = ReduceProd<keepdims = 0>(s)  f = Cast<to = 1>(n)  y = Div(x, f)",
    "positions": """s = Shape(x)  n = Gather(s, minus_one)  m = Squeeze(n)  a = Squeeze(zero)
        b = Squeeze(one)  r = Range(a, m, b)  f = Cast<to = 1>(r)  y = Add(x, f)""",
    "triangle": "y = Trilu(x)",
    "running_sum": "a = Squeeze(two)  y = CumSum(x, a)",
    "arg_max": "y = ArgMax<axis = 3>(x)",
    "tile": "s = Concat<axis = 0>(one, one, two, two)  y = Tile(x, s)",
}


@pytest.mark.parametrize("name", ON_IMAGES)
def test_images_of_any_size(api, name):
    model = make_model(ON_IMAGES[name], {"x": ["n", 4, "h", "w"]}, IMAGE_WEIGHTS, opset=17)
    sizes = [(1, 3, 3), (2, 20, 37), (1, 4, 17), (2, 7, 8), (1, 19, 5)]
    feeds = [{"x": noise(n, 4, h, w)} for n, h, w in sizes]
    assert_one_build_agrees(api, model, feeds, shape=("1..2", 4, "3..20", "3..37"))


def test_sizes_of_one_name_must_agree(api):
    model = make_model("y = Add(a, b)", {"a": ["n"], "b": ["n"]})
    compiled = api.compile(model, dim={"n": "0..9"})
    assert compiled(noise(0), noise(0)).shape == (0,)
    with pytest.raises(api.Error, match="axis 0 of input 'b' is 4, and must be 3"):
        compiled(noise(3), noise(4))
    with pytest.raises(ValueError, match=r"has shape \[10\], and must be float32\[0..9\]"):
        compiled(noise(10), noise(10))


def test_a_size_that_the_graph_cannot_take_is_a_status(api):
    model = make_model("y = Reshape(x, s)", {"x": ["n"]}, {"s": [-1, 3]})
    compiled = assert_one_build_agrees(api, model, [{"x": noise(9)}], dim={"n": "3..12"})
    with pytest.raises(api.Error, match="in 'y'"):
        compiled(noise(10))


def test_a_range_that_a_layer_cannot_take_is_refused(nncc):
    model = make_model("y = Conv(x, w)", {"x": [1, 4, "h", 8]}, IMAGE_WEIGHTS)
    assert "h<1..8>" in nncc.refuses(model, "--dim", "h=1..8")
    assert "9..3" in nncc.refuses(model, "--dim", "h=9..3", status=2)


def sparse_noise(count, seed):
    return np.round(noise(count, 5, seed=seed))


DECIDED_BY_DATA = {
    "non_zero": ("y = NonZero(x)", "y"),
    "compress": (
        "a = ReduceSum<keepdims = 0>(x, one)  b = Cast<to = 9>(a)"
        " c = Compress<axis = 0>(x, b)  y = MatMul(c, w)",
        "y",
    ),
    "unique": ("a, b, c, d = Unique(x)", "abcd"),
    "unique_in_order": ("a, b, c, d = Unique<sorted = 0>(x)", "abcd"),
    "mask": (
        "a = NonZero(x)  b = Transpose(a)  c = GatherND(x, b)  d = Exp(c)  y = ReduceSum(d)",
        "dy",
    ),
}


@pytest.mark.parametrize("name", DECIDED_BY_DATA)
def test_sizes_that_the_data_decide(api, name):
    body, outputs = DECIDED_BY_DATA[name]
    model = make_model(body, {"x": ["n", 5]}, {"one": [1], "w": noise(5, 7)}, outputs)
    feeds = [{"x": sparse_noise(count, count)} for count in (1, 30, 7)]
    feeds += [{"x": np.full((30, 5), value, np.float32)} for value in (0, 1)]
    assert_one_build_agrees(api, model, feeds, dim={"n": "1..30"})


def test_top_k_with_a_k_of_the_run(api):
    model = make_model("a, b = TopK(x, k)", {"x": [3, 40], "k": np.array([1])}, outputs="ab")
    feeds = [{"x": noise(3, 40), "k": np.array([k])} for k in (1, 7, 40)]
    compiled = assert_one_build_agrees(api, model, feeds)
    with pytest.raises(api.Error, match="is 41, and must be from 0 to 40"):
        compiled(noise(3, 40), np.array([41]))


def test_non_max_suppression(api):
    model = make_model(
        "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
        {"boxes": [2, "n", 4], "scores": [2, 3, "n"], "least": [1]},
        {"most": [9], "overlap": floats([0.3])},
    )
    feeds = [
        {"boxes": noise(2, n, 4), "scores": noise(2, 3, n), "least": floats([least])}
        for n, least in [(1, -9), (200, 0), (200, 9), (53, 1)]
    ]
    assert_one_build_agrees(api, model, feeds, dim={"n": "1..200"})


def test_passing_a_limit_is_a_status(api, nncc):
    model = parse_model("g (int64 n) => (int64[?] y) { y = Range(a, n, b) }", a=3, b=2)
    assert "--limit y=1000" in nncc.refuses(model)
    assert "'other'" in nncc.refuses(model, "--limit=y=5", "--limit=other=5")
    feeds = [{"n": np.array(n)} for n in (-4, 4, 13)]
    compiled = assert_one_build_agrees(api, model, feeds, limit={"y": 5})
    with pytest.raises(api.Error, match="is 6, and must be from 0 to 5, which --limit sets"):
        compiled(14)


def test_a_limit_lowers_a_bound_that_is_known(api):
    compiled = api.compile(make_model("y = NonZero(x)", {"x": [1000]}), limit={"y": 3})
    assert compiled.outputs[0].shape == (1, 3)
    assert compiled(floats(np.arange(1000) % 400 == 0)).tolist() == [[0, 400, 800]]
    with pytest.raises(api.Error, match="is 4, and must be from 0 to 3"):
        compiled(floats(np.arange(1000) % 300 == 0))
