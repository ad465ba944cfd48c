"""Chains of layers along a long axis of time, whose length the data may decide."""

import numpy as np
import pytest

from harness import assert_one_build_agrees, floats, layer_weights, make_model, noise

BODY = """
    a = ConvTranspose<strides = [8], pads = [4, 4]>(x, up)  b = LeakyRelu(a)
    c = Conv<dilations = [3], pads = [6, 6]>(b, wide)  d = Add(a, c)
    e = ConvTranspose<strides = [4], pads = [2, 2]>(d, more)  f = LeakyRelu(e)
    g = Conv<pads = [3, 3]>(f, last)  y = Tanh(g)"""
WEIGHTS = {
    "up": layer_weights(16, 32, 16),
    "wide": layer_weights(32, 32, 5),
    "more": layer_weights(32, 16, 8),
    "last": layer_weights(1, 16, 7),
}


def test_a_vocoder_runs_in_bounded_memory(api):
    model = make_model(BODY, {"x": [1, 16, "n"]}, WEIGHTS)
    feeds = [{"x": noise(1, 16, n)} for n in (1, 2, 511, 513, 1025, 7001)]
    compiled = assert_one_build_agrees(api, model, feeds, dim={"n": "1..20000"}, threads=1)
    one_layer = 20000 * 32 * 16 * 4
    assert compiled.manifest["workspace_bytes"] < one_layer / 4


def repeated_frames(clip):
    """As a speech model makes frames of durations."""
    body = f"""s = ReduceSum<keepdims = 0>(durations)  n = {clip}  t = Range(zero, n, one)
        r = Reshape(t, row)  w = Sin(r)  x = Mul(w, channels)  {BODY}"""
    weights = {"zero": floats(0), "one": floats(1), "row": [1, 1, -1], "channels": noise(16, 1)}
    model = make_model(body, {"durations": [3]}, WEIGHTS | weights)
    model.graph.node[2].name = "frames"
    return model


FEEDS = [{"durations": floats(each)} for each in ([1, 0, 0], [20, 7, 30])]


def test_a_clip_gives_a_lower_bound(api):
    feeds = [*FEEDS, {"durations": floats([0, 0, 0])}]
    compiled = assert_one_build_agrees(
        api, repeated_frames("Clip(s, one)"), feeds, limit={"frames": 100}
    )
    assert compiled.outputs[0].least_shape == (1, 1, 32)


@pytest.mark.parametrize("limit", [100, "1..100"])
def test_no_frames_are_a_status(api, limit):
    model = repeated_frames("Identity(s)")
    compiled = assert_one_build_agrees(api, model, FEEDS, limit={"frames": limit})
    with pytest.raises(api.Error):
        compiled(np.zeros(3, np.float32))
    assert compiled(**FEEDS[1]).shape == (1, 1, 57 * 32)
