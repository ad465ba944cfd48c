"""`verify` on models with integer inputs, roundings and narrow weights."""

import re

import numpy as np
import pytest

from harness import make_model, noise


def ranges_of(result):
    found = re.findall(r"input '(\w+)' gets random values from (-?\d+) to (\d+)", result.stderr)
    return {name: (int(least), int(most)) for name, least, most in found}


def test_integers_are_valid_for_their_use(nncc):
    inputs = {
        "ids": np.zeros((2, 9), np.int64),
        "shifted": np.zeros(9, np.int64),
        "mask": np.zeros((2, 9), np.int64),
        "length": np.zeros(1, np.int64),
        "k": np.zeros(1, np.int64),
        "flags": np.zeros(9, bool),
        "pixels": np.zeros(9, np.uint8),
        "numbers": np.zeros(9, np.int32),
    }
    weights = {
        **{"table": noise(700, 4), "few": noise(6), "scores": noise(12), "positions": np.arange(9)},
        **{"one": np.float32(1), "two": np.int64(2), "lowest": np.float32(-3e38)},
    }
    body = """a = Gather(table, ids)  s = Add(shifted, two)  b = Gather(few, s)
              m = Cast<to = 1>(mask)  n = Sub(one, m)  o = Mul(n, lowest)  c = Softmax(o)
              d = Less(positions, length)  e, where = TopK(scores, k)  f = Not(flags)
              g = Cast<to = 1>(pixels)  h = Mul(numbers, numbers)"""
    model = nncc.save(make_model(body, inputs, weights, outputs="abcdefgh"))
    assert ranges_of(nncc("verify", model)) == {
        **{"ids": (0, 699), "shifted": (0, 3), "mask": (0, 1), "length": (0, 8), "k": (1, 12)},
        **{"flags": (0, 1), "pixels": (0, 255), "numbers": (-100, 100)},
    }


def test_integers_that_cannot_be_guessed_need_a_feed(nncc):
    inputs, weights = {"i": np.array([1000])}, {"first": np.int64(1000), "table": noise(4)}
    model = nncc.save(make_model("j = Sub(i, first)  y = Gather(table, j)", inputs, weights))
    assert "try: --feed in.npz" in nncc("verify", model, status=1).stderr
    np.savez(nncc.folder / "in.npz", **inputs)
    nncc("verify", model, "--feed=in.npz")


def test_a_row_that_zeros_would_never_read(nncc):
    """With one scale for the row, its outlier leaves nothing of the rest."""
    table = noise(64, 128)
    table[1:, 0] = 1e4
    body = "rows = Gather(table, ids)  y = Mul(rows, keep)"
    weights = {"table": table, "keep": (np.arange(128) > 0).astype("f")}
    model = nncc.save(make_model(body, {"ids": np.zeros(4, np.int64)}, weights))
    assert "'y' differs" in nncc("verify", model, "--weight-type=int8", status=3).stdout
    assert "agrees" in nncc("verify", model, "--weight-type=float16").stdout


def test_a_given_tolerance_holds_for_narrow_weights_too(nncc):
    model = nncc.save(make_model("y = MatMul(x, w)", {"x": [1, 128]}, {"w": noise(128, 128)}))
    flags = ["verify", model, "--weight-type=int8"]
    assert "int8 changes it by" in nncc(*flags).stdout
    assert "'y' differs" in nncc(*flags, "--atol=1e-3", status=3).stdout
    nncc(*flags, "--atol=1")


@pytest.mark.parametrize("seed", range(3))
def test_roundings_that_tip_are_no_fault(nncc, seed):
    layers = " ".join(
        f"""a{i} = MatMul(x{i}, w)  b{i} = Tanh(a{i})  q{i} = QuantizeLinear(b{i}, s, z)
            x{i + 1} = DequantizeLinear(q{i}, s, z)"""
        for i in range(6)
    )
    weights = {"w": noise(256, 256, seed=seed) / 10, "s": np.float32(1 / 127), "z": np.int8(0)}
    model = nncc.save(make_model(layers, {"x0": [256, 256]}, weights, ["x6"]))
    assert "the rounding of floats to integers" in nncc("verify", model).stdout
    assert "'x6' differs" in nncc("verify", model, "--atol=1e-4", status=3).stdout
