import numpy as np
import pytest

from harness import assert_close, make_model, noise
from platforms import PLATFORMS, STRICT

MEAN, STD = np.array([123.7, 116.3, 103.5]), np.array([58.4, 57.1, 57.4])
SCALING = ["--mean", "123.7,116.3,103.5", "--std", "58.4,57.1,57.4"]
COLORS = {
    "rgb": [0, 1, 2],
    "bgr": [2, 1, 0],
    "rgba": [0, 1, 2],
    "bgra": [2, 1, 0],
    "gray": [0, 0, 0],
}
STEM = make_model(
    "y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)",
    {"x": [2, 3, 9, 21]},
    {"w": noise(16, 3, 3, 3)},
)


def pixels(format, shape=(2, 9, 21)):
    size = 1 if format == "gray" else len(format)
    return np.random.default_rng(0).integers(0, 256, (*shape, size), np.uint8)


def planes(frames, format):
    return ((frames[..., COLORS[format]] - MEAN) / STD).transpose(0, 3, 1, 2).astype(np.float32)


@pytest.mark.parametrize("format", COLORS)
def test_the_first_convolution_converts_the_pixels(nncc, format):
    frames = pixels(format)
    flags = ["--image", f"x={format}", *SCALING]
    expected = nncc.run(STEM, {"x": planes(frames, format)})["y"]
    assert_close(nncc.run(STEM, {"x": frames}, *flags)["y"], expected, 1e-4)
    manifest = nncc.build(STEM, *flags)
    assert len(manifest["kernels"]) == len(nncc.build(STEM)["kernels"])
    assert manifest["inputs"] == [
        {"name": "x", "dtype": "uint8", "shape": list(frames.shape), "pixel_format": format}
    ]
    nncc("verify", "model.onnx", "--feed", "in.npz", *flags)


@pytest.mark.parametrize("name", ["glibc", "aarch64", "armv7"])
@pytest.mark.parametrize("model", [STEM, make_model("y = Neg(x)", {"x": [2, 3, 9, 21]})])
def test_rows_may_be_padded(nncc, name, model):
    frames = pixels("bgr")
    expected = nncc.run(model, {"x": planes(frames, "bgr")})["y"]
    nncc.build(model, "--image", "bgr", *SCALING, *PLATFORMS[name].flags)
    padded = np.pad(frames.reshape(18, 63), [(0, 0), (0, 14)], constant_values=255)
    assert_close(PLATFORMS[name].compute(nncc, padded, expected), expected, 1e-4)


def test_models_of_brightness_and_of_bytes(nncc):
    frames = pixels("bgra", (1, 4, 5))
    gray = make_model("y = Identity(x)", {"x": [1, 1, 4, 5]})
    expected = (frames[..., :3] @ [0.114, 0.587, 0.299])[:, None] / 255
    assert_close(nncc.run(gray, {"x": frames}, "--image", "bgra", "--std", "255")["y"], expected)
    raw = make_model("y = Identity(x)", {"x": frames[..., :3]})
    got = nncc.run(raw, {"x": frames}, "--image", "bgra")["y"]
    np.testing.assert_array_equal(got, frames[..., 2::-1], strict=True)


def test_strides_through_c_and_cpp(nncc):
    nncc.build(STEM, "--image", "rgb")
    (nncc.folder / "app.cpp").write_text("""
        #include <cassert>
        #include <cstdio>
        #include <vector>
        #include "net.h"
        int main() {
          std::vector<uint8_t> dense(NET_INPUT0_BYTES, 9), padded(17 * 70 + 63, 200);
          for (size_t i = 0; i < dense.size(); ++i) dense[i] = padded[i / 63 * 70 + i % 63] = i;
          std::vector<float> one(NET_OUTPUT0_ELEMENTS), two(one);
          net_model model;
          assert(model.run({padded, 70}, one) == NNCC_OK && model.run({dense}, two) == NNCC_OK);
          assert(one == two && one[0] != 0);
          assert(model.run({padded, 71}, one) == NNCC_ERROR_SHAPE);
          float *last = reinterpret_cast<float *>(padded.data() + 1200);
          assert(net_run(model.context(), padded.data(), 70, last) == NNCC_ERROR_ARGUMENT);
          assert(net_run(model.context(), dense.data(), 62, one.data()) == NNCC_ERROR_ARGUMENT);
          std::printf("%s", net_error(model.context()));
        }""")
    nncc.tool("c++", "-std=c++11", *STRICT, "app.cpp", "out/libnet.a", "-pthread")
    assert "input 'x' has rows of 62 bytes, but the model needs 63 to" in nncc.tool("./a.out")


def test_tuning_measures_and_estimates_a_layer_of_pixels(nncc):
    for flags in ([], ["-mcpu=cortex-a72"]):
        result = nncc("tune", nncc.save(STEM), "--image", "rgba", "--trials", "3", *flags)
        assert "0 failed" in result.stdout


def test_mistakes(nncc):
    assert "the formats are rgb," in nncc.refuses(STEM, "--image", "yuv", status=2)
    assert "--image" in nncc.refuses(STEM, "--mean", "1", status=2)
    assert "positive" in nncc.refuses(STEM, "--image", "rgb", "--std", "0", status=2)
    assert "the name of an input: 'x'" in nncc.refuses(STEM, "--image", "z=rgb")
    flat = make_model("y = Neg(x)", {"x": [1, 784]})
    assert "an image needs four axes" in nncc.refuses(flat, "--image", "gray")
    warning = nncc("build", nncc.save(STEM), "--image", "rgb", "--std", "0.229,0.224,0.225").stderr
    assert "multiply both by 255" in warning
