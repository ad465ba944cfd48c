"""Floats of a byte or less, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from harness import assert_matches, noise, parse_model

TYPES = {17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz"}
TYPES[23] = "float4_e2m1fn"


@pytest.mark.parametrize("code", TYPES, ids=TYPES.get)
def test_every_half_is_rounded_to_the_nearest(nncc, code):
    dtype = getattr(ml_dtypes, TYPES[code])
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = x[~np.isnan(x)]
    text = f"""g (float[{len(x)}] x) => (y, z) {{ a = Cast<to = {code}, saturate = 0>(x)
        y = Cast<to = 1>(a)  b = CastLike(x, a)  z = Cast<to = 1>(b) }}"""
    got, largest = nncc.run(parse_model(text, 23), {"x": x}), float(ml_dtypes.finfo(dtype).max)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got["y"], x.astype(dtype).astype(np.float32))
    np.testing.assert_array_equal(got["z"], x.clip(-largest, largest).astype(dtype).astype("f"))


@pytest.mark.parametrize("name", TYPES.values())
def test_weights_in_blocks_with_powers_of_two_as_scales(nncc, name):
    weights, x = noise(64, 5).astype(getattr(ml_dtypes, name)), noise(3, 64)
    scales = np.exp2(np.arange(-5, 5).reshape(2, 5)).astype(ml_dtypes.float8_e8m0fnu)
    text = """g (float[3, 64] x) => (y) {
        w = DequantizeLinear<axis = 0, block_size = 32, output_dtype = 1>(q, s)
        y = MatMul(x, w) }"""
    got = nncc.run(parse_model(text, 24, q=weights, s=scales), {"x": x})["y"]
    assert_matches(got, x @ (weights.astype("f") * scales.astype("f").repeat(32, 0)))
