"""Tables for the curves of 8-bit models."""

import json

import numpy as np
import pytest

from harness import EVERY_CPU, make_model, noise, onnx_runtime


def silu_network(side):
    """A convolution with a SiLU, and a squeeze-and-excite that reads its result twice."""

    def rounded(value, scale, zero):
        return f"""{value}q = QuantizeLinear({value}, {scale}, {zero})
            {value}d = DequantizeLinear({value}q, {scale}, {zero})"""

    body = f"""xd = DequantizeLinear(x, s, z)  wd = DequantizeLinear(w, t)  a = Conv(xd, wd)
        {rounded("a", "s", "z")}  b = Sigmoid(ad)  {rounded("b", "unit", "none")}
        c = Mul(ad, bd)  {rounded("c", "s", "low")}  m = ReduceMean<axes = [2, 3]>(cd)
        {rounded("m", "unit", "none")}  e = Mul(cd, md)  y = QuantizeLinear(e, t, low)"""
    constants = {
        "w": (noise(24, 16, 1, 1) * 30).clip(-127, 127).astype(np.int8),
        "s": np.float32(0.061),
        "t": np.float32(0.0071),
        "unit": np.float32(1 / 255),
        "z": np.uint8(131),
        "low": np.uint8(9),
        "none": np.uint8(0),
    }
    x = np.random.default_rng(0).integers(60, 200, (1, 16, side, side), np.uint8)
    return make_model(body, {"x": x}, constants), x


def layers(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *flags).stdout)["layers"]


@pytest.mark.parametrize("cpu", [*EVERY_CPU, ["-mcpu=native"], ["-mcpu=x86-64"]], ids=str)
def test_a_table_gives_the_integers_of_the_curve(nncc, cpu):
    model, x = silu_network(19)
    (expected,) = onnx_runtime(model).run(None, {"x": x})
    assert len(np.unique(expected)) > 100
    assert np.array_equal(nncc.run(model, {"x": x}, *cpu)["y"], expected)


def test_arm_looks_the_curve_up_and_stores_only_bytes(nncc):
    model, _ = silu_network(19)
    found = layers(nncc, model, "-mcpu=cortex-a72")
    assert {each["result_type"] for each in found if "reduce" not in each["summary"]} == {"uint8"}
    assembly = nncc("inspect", "model.onnx", "-mcpu=cortex-a72", "--dump=asm").stdout
    assert any("tbl" in line and line.count(".16b") == 6 for line in assembly.splitlines())
