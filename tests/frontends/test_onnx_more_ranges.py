"""Operators that sample, or count positions, over ranges of sizes."""

import numpy as np
import pytest

from harness import assert_one_build_agrees, floats, make_model, noise

WEIGHTS = {
    "grid": noise(1, 4, 5, 2),
    "theta": noise(1, 2, 3),
    "regions": floats([[0.5, 1, 3, 2.5], [0, 0, 4, 4]]),
    "images": [0, 0],
    "filter": noise(3, 2, 3, 3),
    "moves": noise(18, 2, 3, 3) / 3,
    "centre": [7, 8],
    "small": [5, 4],
    "block": [1, 1],
    "flat": [1, 2, -1],
    "first": [0, 0],
    "last": [2, 3],
}
RESIZE = 'y = Resize<mode = "{}", axes = [2, 3], {}>(x, , , small)'
BODIES = [
    'y = GridSample<padding_mode = "reflection">(x, grid)',
    "s = Shape(x)  g = AffineGrid(theta, s) "
    'y = GridSample<mode = "cubic", align_corners = 1>(x, g)',
    "y = RoiAlign<output_height = 2, output_width = 3>(x, regions, images)",
    "o = Conv<pads = [1, 1, 1, 1]>(x, moves)  y = DeformConv<pads = [1, 1, 1, 1]>(x, filter, o)",
    "t = Transpose<perm = [0, 1, 3, 2]>(x)  m = MatMul(x, t)  e = Tanh(m)  y = Det(e)",
    "s = Shape<start = 2>(x)  c = Reshape(x, flat)  y = Col2Im(c, s, block)",
    "y = CenterCropPad<axes = [2, 3]>(x, centre)",
    'm, y = MaxPool<kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_UPPER">(x)',
    "m, y = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x)",
    RESIZE.format("linear", "antialias = 1"),
    RESIZE.format("cubic", 'antialias = 1, keep_aspect_ratio_policy = "not_larger"'),
    RESIZE.format("linear", 'keep_aspect_ratio_policy = "not_smaller"'),
]


@pytest.mark.parametrize("body", BODIES)
def test_over_a_range(api, body):
    model = make_model(body, {"x": [1, 2, "h", "w"]}, WEIGHTS, opset=20)
    feeds = [{"x": noise(1, 2, h, w)} for h, w in ((4, 4), (7, 12), (12, 12), (9, 5))]
    assert_one_build_agrees(api, model, feeds, dim={"h": "4..12", "w": "4..12"})


def test_a_letterbox_needs_no_limit(api):
    body = """s = Shape<start = 2>(x)  f = Cast<to = 1>(s)  q = Div(f, side)  ratio = ReduceMax(q)
        r = Div(f, ratio)  sizes = Cast<to = 7>(r)
        a = Resize<mode = "linear", axes = [2, 3]>(x, , , sizes)
        got = Shape<start = 2>(a)  rest = Sub(whole, got)  pads = Concat<axis = 0>(first, rest)
        y = Pad(a, pads, , last)"""
    weights = WEIGHTS | {"side": floats(64), "whole": [64, 64]}
    model = make_model(body, {"x": [1, 2, "h", "w"]}, weights, opset=20)
    feeds = [{"x": noise(1, 2, h, w)} for h, w in ((16, 16), (100, 37), (333, 500))]
    compiled = assert_one_build_agrees(api, model, feeds, dim={"h": "16..500", "w": "16..500"})
    assert compiled.outputs[0].shape == compiled.outputs[0].least_shape == (1, 2, 64, 64)


def test_a_clip_bounds_a_size(api):
    model = make_model(
        "c = Clip(n, zero, most)  y = Range(zero, c, one)",
        {"n": np.array(0)},
        {"zero": 0, "one": 1, "most": 50},
    )
    compiled = assert_one_build_agrees(api, model, [{"n": np.array(n)} for n in (-3, 7, 99)])
    assert compiled.outputs[0].shape == (50,)
