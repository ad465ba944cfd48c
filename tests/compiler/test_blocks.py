"""Weights of a few bits in blocks: from each kind of file, and from --weight-type."""

import ml_dtypes
import numpy as np
import pytest

from harness import (
    EVERY_CPU,
    assert_agrees_with_onnx_runtime,
    assert_matches,
    layer_weights,
    make_model,
    noise,
    onnx_runtime,
    rms_error,
)

DEPTH, COLUMNS, BLOCK = 256, 200, 32
RANDOM = np.random.default_rng(0)
SCALES = (np.abs(noise(COLUMNS, DEPTH // BLOCK)) / 9 + 0.01).astype(np.float16).astype(np.float32)


def packed(codes, bits):
    return (codes.reshape(len(codes), -1, 8 // bits) << np.arange(0, 8, bits)).sum(-1, np.uint8)


def product(bits, level, has_zeros=False, rows="n"):
    """A MatMulNBits, and the float weights that it stands for."""
    codes = RANDOM.integers(0, 1 << bits, (COLUMNS, DEPTH))
    zeros = RANDOM.integers(0, 1 << bits, SCALES.shape) if has_zeros else 1 << (bits - 1)
    weights = {"w": packed(codes, bits).reshape(*SCALES.shape, -1), "s": SCALES}
    weights |= {"z": packed(zeros, bits)} if has_zeros else {}
    body = f"""y = com.microsoft.MatMulNBits<K = {DEPTH}, N = {COLUMNS}, bits = {bits},
        block_size = {BLOCK}, accuracy_level = {level}>(x, {", ".join(weights)})"""
    steps = codes.reshape(*SCALES.shape, BLOCK) - np.expand_dims(zeros, -1)
    floats = (steps * SCALES[..., None]).reshape(COLUMNS, DEPTH).T
    return make_model(body, {"x": [rows, DEPTH]}, weights), floats


def in_eight_bits(x):
    groups = x.reshape(len(x), -1, BLOCK)
    largest = np.abs(groups).max(-1, keepdims=True)
    return (np.rint(groups * (np.float32(127) / largest)) * (largest / 127)).reshape(x.shape)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_the_accuracy_level_decides_whether_the_input_is_rounded(api, bits, has_zeros):
    for level, taken in ((0, np.asarray), (4, in_eight_bits)):
        model, weights = product(bits, level, has_zeros)
        compiled = api.compile(model, dim={"n": "1..70"}, mcpu="native")
        for rows in (1, 2, 9, 70):
            x = noise(rows, DEPTH)
            assert_matches(compiled(x), (taken(x) @ weights).astype(np.float32), 1e-5)


@pytest.mark.parametrize("flags", EVERY_CPU, ids=str)
def test_precision_int8_rounds_the_input_without_calibration(nncc, flags):
    model, weights = product(4, 0, rows=5)
    x = noise(5, DEPTH)
    got = nncc.run(model, {"x": x}, "--precision=int8", *flags)["y"]
    assert_matches(got, (in_eight_bits(x) @ weights).astype(np.float32), 1e-5)


def test_rounding_hides_no_nan_and_minds_no_zeros(api):
    x = noise(4, DEPTH)
    x[0, 77], x[1, 3], x[2] = np.nan, np.inf, 0
    got = api.compile(product(4, 4, rows=4)[0])(x)
    assert not np.isfinite(got[:2]).any()
    assert not got[2].any()
    assert np.isfinite(got[3]).all()


def test_a_tied_table_is_stored_once_with_short_scales(nncc):
    body = f"""e = com.microsoft.GatherBlockQuantized<block_size = {BLOCK}>(table, ids, s)
        y = com.microsoft.MatMulNBits<K = {DEPTH}, N = {COLUMNS}, block_size = {BLOCK}>(e, w, s)"""
    table = RANDOM.integers(0, 256, (COLUMNS, DEPTH // 2), np.uint8)
    weights = {"table": table, "w": table.reshape(*SCALES.shape, -1), "s": SCALES}
    inputs = {"ids": np.array([[0, 199, -3]])}
    model = make_model(body, inputs, weights)
    assert_agrees_with_onnx_runtime(nncc, model, inputs)
    assert nncc.build(model)["weights_bytes"] < 1.1 * (table.nbytes + SCALES.nbytes / 2) + 4096


@pytest.mark.parametrize("dtype", ["int4", "uint4"])
def test_onnx_s_own_blocks_stay_small(nncc, dtype):
    kind = getattr(ml_dtypes, dtype)
    lowest = ml_dtypes.iinfo(kind).min
    codes, zeros = (RANDOM.integers(lowest, lowest + 16, (n, COLUMNS)) for n in (DEPTH, 8))
    weights = {"q": codes.astype(kind), "s": SCALES.T.copy(), "z": zeros.astype(kind)}
    body = f"w = DequantizeLinear<axis = 0, block_size = {BLOCK}>(q, s, z)  y = MatMul(x, w)"
    inputs = {"x": noise(3, DEPTH)}
    model = make_model(body, inputs, weights, opset=21)
    assert_agrees_with_onnx_runtime(nncc, model, inputs)
    assert nncc.build(model)["weights_bytes"] < 0.75 * codes.size


@pytest.mark.parametrize(
    ("flags", "bytes_each", "error"),
    [
        ({"weight_type": "int4"}, 0.6, 0.13),
        ({"weight_type": "int4", "precision": "int8"}, 0.6, 0.13),
        ({"weight_type": "int8", "precision": "int8"}, 1.1, 0.016),
    ],
)
def test_blocks_from_a_float_model(api, flags, bytes_each, error):
    table = layer_weights(1024, DEPTH)
    body = "e = Gather(table, ids)  t = Transpose(table)  y = MatMul(e, t)"
    model = make_model(body, {"ids": np.zeros(1, np.int64)}, {"table": table})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    compiled = api.compile(model, dim={"n": "1..500"}, **flags)
    assert compiled.manifest["weights_bytes"] < bytes_each * table.size
    ids = RANDOM.integers(0, 1024, 100)
    assert 0 < rms_error(compiled(ids), onnx_runtime(model).run(None, {"ids": ids})[0]) < error
