"""Sizes from which Halide cannot work out how large a tile is, and vectors of one lane."""

import numpy as np
import pytest

from harness import ARM, assert_agrees_with_onnx_runtime, make_model, noise

TARGETS = pytest.mark.parametrize("flags", [["-mcpu=x86-64-v3"], ARM], ids=["avx2", "arm"])
RANGES = ["--dim=h=8..64", "--dim=w=8..64"]


def check_at(nncc, model, channels, sizes, *flags):
    for size in sizes:
        assert_agrees_with_onnx_runtime(nncc, model, {"x": noise(1, channels, *size)}, *flags)


@TARGETS
def test_attention_over_a_product_of_ranges(nncc, flags):
    model = make_model(
        """a = Conv<strides = [8, 8]>(x, embed)  k = Reshape(a, flat)
           q = Transpose<perm = [0, 2, 1]>(k)  t = Concat<axis = 1>(token, q)
           u = Transpose<perm = [0, 2, 1]>(t)  s = MatMul(t, u)
           p = Softmax(s)  y = MatMul(p, t)""",
        {"x": [1, 3, "h", "w"]},
        {"embed": noise(16, 3, 8, 8) / 30, "flat": [1, 16, -1], "token": noise(1, 1, 16)},
    )
    check_at(nncc, model, 3, [(8, 8), (41, 27), (64, 64)], *RANGES, *flags)


@TARGETS
@pytest.mark.parametrize(("multiple", "kernel"), [(4, 1), (7, 3)])
def test_open_sizes_padded_to_a_multiple(nncc, flags, multiple, kernel):
    model = make_model(
        """s = Shape<start = 2>(x)  r = Add(s, less)  d = Div(r, multiple)  e = Mul(d, multiple)
           p = Sub(e, s)  pads = Concat<axis = 0>(zeros, p)  a = Pad(x, pads)  y = Conv(a, w)""",
        {"x": [1, 16, "h", "w"]},
        {"multiple": multiple, "less": multiple - 1, "zeros": np.zeros(6, np.int64)}
        | {"w": noise(32, 16, kernel, kernel)},
        opset=17,
    )
    check_at(nncc, model, 16, [(8, 8), (29, 42), (63, 64)], *RANGES, *flags)


@TARGETS
def test_a_strided_convolution_over_three_open_axes(nncc, flags):
    model = make_model(
        "y = Conv<dilations = [1, 6, 1], pads = [0, 3, 2, 1, 3, 0], strides = [3, 1, 5]>(x, w)",
        {"x": ["n", 12, "d", 14, "w"]},
        {"w": noise(8, 12, 2, 2, 3)},
    )
    ranges = ["--dim=n=1..6:6", "--dim=d=3..12:12", "--dim=w=1..9"]
    check_at(nncc, model, 12, [(3, 14, 1), (11, 14, 9)], *ranges, *flags)


@TARGETS
@pytest.mark.parametrize(("channels", "dilation"), [(2, 1), (3, 1), (16, 12)])
def test_one_output_channel(nncc, flags, channels, dilation):
    model = make_model(
        f"y = Conv<dilations = [{dilation}, {dilation}], pads = {[dilation] * 4}>(x, w)",
        {"x": [1, channels, "h", "w"]},
        {"w": noise(1, channels, 3, 3)},
    )
    check_at(nncc, model, channels, [(13, 30)], "--dim=h=13", "--dim=w=30", *flags)
    check_at(nncc, model, channels, [(13, 30)], *RANGES, *flags)
