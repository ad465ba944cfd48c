"""DFT and STFT at every kind of length, against NumPy."""

import numpy as np
import pytest

from harness import ARM, assert_matches, make_model, noise


def as_parts(numbers):
    return np.stack([numbers.real, numbers.imag], -1).astype(np.float32)


# By a matrix, by each kind of factor, and as a convolution.
@pytest.mark.parametrize("length", [1, 20, 400, 512, 3 * 7 * 59, 1009, 1 << 16])
@pytest.mark.parametrize("flags", [[], ARM], ids=["here", "arm"])
def test_a_transform_and_its_inverse(nncc, length, flags):
    inputs = {"x": noise(3, length, 2), "r": noise(19, length, 1)}
    body = "a = DFT(x)  b = DFT<inverse = 1>(x)  c = DFT<onesided = 1>(r)"
    got = nncc.run(make_model(body, inputs, outputs="abc", opset=17), inputs, *flags)
    numbers = inputs["x"].astype(float) @ [1, 1j]
    assert_matches(got["a"], as_parts(np.fft.fft(numbers)), 2e-6)
    assert_matches(got["b"], as_parts(np.fft.ifft(numbers)), 2e-6)
    assert_matches(got["c"], as_parts(np.fft.rfft(inputs["r"][..., 0].astype(float))), 2e-6)


def test_a_range_of_lengths(api):
    model = make_model("y = DFT<onesided = 1>(x)", {"x": [2, "n", 1]}, opset=17)
    compiled = api.compile(model, dim={"n": "1..700"})
    for length in (1, 2, 97, 256, 700):
        x = noise(2, length, 1)
        assert_matches(compiled(x), as_parts(np.fft.rfft(x[..., 0].astype(float))), 2e-6)


@pytest.mark.parametrize("step", [160, 7])
def test_frames_of_a_range_of_samples(api, step):
    window = np.hanning(400).astype(np.float32)
    weights = {"step": step, "window": window}
    model = make_model("y = STFT(x, step, window)", {"x": [1, "n", 1]}, weights, opset=17)
    compiled = api.compile(model, dim={"n": "400..4000"})
    for length in (400, 559, 560, 4000):
        x = noise(1, length, 1)
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::step]
        assert_matches(compiled(x), as_parts(np.fft.rfft(frames.astype(float) * window)), 2e-6)
