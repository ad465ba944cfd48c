"""Every quantized operator, in every type and with many scales, against LiteRT's reference."""

import os

import numpy as np
import pytest

from harness import ARM
from lite_models import run_in_litert, save_model
from random_lite_layers import MAKERS, Layers

SEED = int(os.environ.get("NNCC_TEST_SEED", "0"))
# LiteRT interpolates these in a table, where nncc computes them in floats. In steps.
TOLERANCES = {("LOGISTIC", "int16"): 2, ("TANH", "int16"): 4}
# Its sum is in float32, which nncc's evaluator of constants computes in double.
NEEDS_CODE = ("RESIZE_BILINEAR", "uint8")


def compare(nncc, dtype, names, count, seed=SEED, is_fed=False, flags=()):
    layers, owners = Layers(dtype, seed, is_fed), np.repeat(names, count)
    for name in owners:
        MAKERS[name, dtype](layers)
    fed = [int(name[1:]) for name in layers.feeds]
    path = save_model(nncc, layers.tensors, layers.operators, fed, layers.outputs)
    expected = run_in_litert(nncc.folder / path, layers.feeds)
    got = nncc.run(path, layers.feeds, *flags)
    faults, telling = {}, 0
    for name, output in zip(owners, layers.outputs, strict=True):
        ours, theirs = got[f"t{output}"], expected[f"t{output}"]
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        errors = np.abs(ours.astype(float) - theirs)
        telling += len(np.unique(theirs)) > 1
        if errors.max() > TOLERANCES.get((name, dtype), 0):
            faults.setdefault(name, []).append(errors.max())
    summary = [f"{len(found)} {name} by up to {max(found):g}" for name, found in faults.items()]
    assert not faults, f"with the seed {seed}, these layers differ: {', '.join(summary)}"
    assert telling > len(owners) / 2


def names_for(dtype):
    return [name for name, own in MAKERS if own == dtype]


every_type = pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])


@every_type
def test_some_scales_for_every_operator(nncc, dtype):
    compare(nncc, dtype, [name for name in names_for(dtype) if (name, dtype) != NEEDS_CODE], 20)


@every_type
def test_the_generated_code(nncc, dtype):
    compare(nncc, dtype, names_for(dtype), 1, is_fed=True)


@pytest.mark.parametrize("count", [6, pytest.param(100, marks=pytest.mark.long)])
def test_resizing_unsigned_bytes(nncc, count):
    compare(nncc, "uint8", ["RESIZE_BILINEAR"], count, is_fed=True)


@pytest.mark.long
@every_type
@pytest.mark.parametrize("flags", [[], ARM], ids=["here", "arm"])
def test_more_generated_code(nncc, dtype, flags):
    compare(nncc, dtype, names_for(dtype), 4, SEED + 1, is_fed=True, flags=flags)


@pytest.mark.long
@pytest.mark.parametrize(("name", "dtype"), [each for each in MAKERS if each != NEEDS_CODE])
def test_thousands_of_scales(nncc, name, dtype):
    compare(nncc, dtype, [name], int(os.environ.get("NNCC_TEST_ROUNDS", "2000")), SEED + 2)


@every_type
def test_open_sizes(api, nncc, dtype):
    layers = Layers(dtype, SEED, is_fed=True)
    x = layers.operand((1, 6, 6, 4))
    layers.tensors[x]["shape_signature"] = [1, -1, -1, 4]
    same = layers.encoding_of(x)
    window = {"stride_w": 2, "stride_h": 2, "filter_w": 2, "filter_h": 3}
    layers.emit("AVERAGE_POOL_2D", [x], same, "PoolOptions", **window)
    layers.emit("MEAN", [x, layers.integers(1, 2)], 0.02, "ReducerOptions")
    inputs = [x, layers.integers(7, 10)]
    layers.emit("RESIZE_BILINEAR", inputs, same, "ResizeBilinearOptions", half_pixel_centers=True)
    inputs = [x, layers.integers(22, 46)]
    layers.emit("RESIZE_NEAREST_NEIGHBOR", inputs, same, "ResizeNearestOptions")
    path = nncc.folder / save_model(nncc, layers.tensors, layers.operators, [x], layers.outputs)
    compiled = api.compile(path, shape={"t0": "1x1..16x1..16x4"})
    for sizes in [(1, 1), (5, 8), (14, 14), (16, 13)]:
        feeds = {"t0": layers.values((1, *sizes, 4), dtype, 0)}
        for got, expected in zip(
            compiled(**feeds), run_in_litert(path, feeds).values(), strict=True
        ):
            np.testing.assert_array_equal(got, expected, strict=True)
