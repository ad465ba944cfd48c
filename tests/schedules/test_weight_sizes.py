"""How far a library's weights may grow, and that the results do not depend on it."""

import json
import re

import numpy as np
import pytest

from harness import assert_agrees_with_onnx_runtime, make_model, noise

CPUS = ["x86-64-v3", "x86-64-v4", "cortex-a72", "cortex-a76"]


def floats():
    """Large pictures gain most from enlarged weights for each byte, and are the first layers."""
    sides = [48, 24, 12, 6]
    body = " ".join(
        f"c{i} = Conv<pads = [1, 1, 1, 1]>(x{i}, w{i})  r{i} = Relu(c{i})"
        f"  x{i + 1} = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r{i})"
        for i in range(len(sides))
    )
    channels = [32, 32, 64, 128, 192]
    weights = {
        f"w{i}": noise(channels[i + 1], channels[i], 3, 3, seed=i)
        / np.float32(3 * channels[i] ** 0.5)
        for i in range(len(sides))
    }
    x = noise(1, 32, 48, 48)
    return make_model(body, {"x0": x}, weights, ("x4",)), {"x0": x}, weights


def integers():
    weights = {"w": (noise(96, 64, 3, 3) * 40).clip(-127, 127).astype(np.int8)}
    x = np.random.default_rng(0).integers(0, 256, (1, 64, 24, 24), np.uint8)
    return (
        make_model("y = ConvInteger<pads = [1, 1, 1, 1]>(x, w)", {"x": x}, weights),
        {"x": x},
        weights,
    )


def inspect(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *flags).stdout)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("make", [floats, integers])
def test_weights_at_most_double_and_for_size_do_not_grow(nncc, make, cpu):
    model, _, weights = make()
    size = sum(w.nbytes for w in weights.values())
    assert inspect(nncc, model, f"-mcpu={cpu}")["weights_bytes"] <= 2 * size
    assert inspect(nncc, model, f"-mcpu={cpu}", "--optimize=size")["weights_bytes"] <= 1.05 * size


def test_the_default_spends_its_room_on_the_largest_picture_first(nncc):
    facts = inspect(nncc, floats()[0], "-mcpu=x86-64-v3")
    convolutions = [layer["schedule"] for layer in facts["layers"] if "conv" in layer["summary"]]
    assert re.search(r"\bwinograd", convolutions[0])
    assert not re.search(r"\bwinograd", convolutions[-1])


def test_a_library_for_size_still_uses_winograd(nncc):
    model, feed, _ = floats()
    layers = inspect(nncc, model, "-mcpu=x86-64-v3", "--optimize=size")["layers"]
    schedules = " ".join(layer["schedule"] for layer in layers)
    assert "lean_winograd by_task=0" in schedules
    assert "lean_winograd by_task=1" in schedules
    assert_agrees_with_onnx_runtime(nncc, model, feed, "--optimize=size")


def test_integers_stay_exact_with_weights_that_a_run_transforms(nncc):
    model, feed, weights = integers()
    flags = ["-mcpu=x86-64-v3", "--optimize=size"]
    assert any(
        "lean_winograd" in layer["schedule"] for layer in inspect(nncc, model, *flags)["layers"]
    )
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(feed["x"][0].astype(np.int32), [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2)
    )
    expected = np.einsum("cyxij,ocij->oyx", windows, weights["w"].astype(np.int32))
    assert np.array_equal(nncc.run(model, feed, *flags)["y"][0], expected)
