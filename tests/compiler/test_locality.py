"""Large tensors are computed in pieces, with the same results and in less memory."""

import pytest

from harness import assert_agrees_with_onnx_runtime, make_model, noise

CHANNELS = 64
MIDDLES = {
    "depthwise": "Conv<group = 64, pads = [1, 1, 1, 1]>(b, d)",
    "strided": "Conv<group = 64, pads = [0, 0, 1, 1], strides = [2, 2]>(b, d)",
    "dilated": "Conv<group = 64, pads = [3, 2, 1, 2], dilations = [2, 2]>(b, d)",
    "max_pool": "MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(b)",
    "average": "AveragePool<kernel_shape = [3, 3], strides = [3, 3], pads = [1, 1, 1, 1],"
    " ceil_mode = 1, count_include_pad = 1>(b)",
}
WEIGHTS = {
    "expand": noise(CHANNELS, 4, 3, 3),
    "d": noise(CHANNELS, 1, 3, 3),
    "project": noise(4, CHANNELS, 1, 1),
    "gate": noise(CHANNELS, CHANNELS, 1, 1) / 8,
}
START = "a = Conv<pads = [1, 1, 1, 1]>(x, expand)  b = Relu(a)"


def check(nncc, body, shape, outputs=("y",)):
    x = noise(*shape)
    model = make_model(f"{START}  {body}", {"x": x}, WEIGHTS, outputs, opset=19)
    assert_agrees_with_onnx_runtime(nncc, model, {"x": x})
    assert nncc.build(model)["arena_bytes"] < x.nbytes // 4 * CHANNELS * 0.6


@pytest.mark.parametrize("name", MIDDLES)
def test_a_large_picture_goes_through_in_strips(nncc, name):
    end = "y = Add(p, x)" if name in ("depthwise", "dilated") else "y = Neg(p)"
    body = f"c = {MIDDLES[name]}  s = Sigmoid(c)  m = Mul(c, s)  p = Conv(m, project)  {end}"
    check(nncc, body, (1, 4, 302, 211))


def test_a_batch_goes_through_in_parts_up_to_what_mixes_its_items(nncc):
    body = f"""c = {MIDDLES["depthwise"]}  g = GlobalAveragePool(c)  e = Conv(g, gate)
        s = Sigmoid(e)  m = Mul(c, s)  p = Conv(m, project)  y = Softmax<axis = 0>(p)"""
    check(nncc, body, (23, 4, 56, 50), ("y", "g"))
