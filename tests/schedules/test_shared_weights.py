"""A constant that several kernels read is stored once, and gives each of them the right values."""

import json

import numpy as np
import pytest

from harness import ARM, assert_agrees_with_onnx_runtime, make_model, noise, parse_model

TABLE = noise(203, 70)


def stored_bytes(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *flags).stdout)["weights_bytes"]


def tied_model(ids, table=TABLE, transpose=None):
    """Without `transpose`, the graph makes it."""
    start = "t = Transpose(e)" if transpose is None else ""
    weights = {"e": table} | ({} if transpose is None else {"t": transpose})
    body = f"{start}  r = Gather(e, ids)  h = Tanh(r)  y = MatMul(h, t)"
    return make_model(body, {"ids": ids}, weights, ("y", "r"))


def every_row(rows):
    return np.arange(-1, rows)


@pytest.mark.parametrize("flags", [[], ["-mcpu=x86-64,x86-64-v3"], ARM], ids=["here", "two", "arm"])
@pytest.mark.parametrize("transpose", [None, TABLE.T.copy()], ids=["folded", "stored"])
def test_a_lookup_reads_a_tied_table_from_the_products_packing(nncc, transpose, flags):
    ids = every_row(len(TABLE))
    model = tied_model(ids, transpose=transpose)
    got = nncc.run(model, {"ids": ids}, *flags)
    assert (got["r"] == TABLE[ids]).all()
    np.testing.assert_allclose(got["y"], np.tanh(TABLE[ids]) @ TABLE.T, atol=1e-4)
    assert stored_bytes(nncc, model, *flags[:1]) < 1.25 * TABLE.nbytes


def test_a_tied_table_may_be_packed_in_streams(nncc):
    table = noise(40, 1031)
    model = tied_model(np.array([0]), table)
    assert any("streams=1" in kernel["schedule"] for kernel in nncc.build(model)["kernels"])
    assert stored_bytes(nncc, model) < 1.25 * table.nbytes
    for row in (0, 17, 39):
        assert (nncc.run(model, {"ids": np.array([row])})["r"] == table[row]).all()


@pytest.mark.parametrize("cpu", ["cortex-a76", "neoverse-v1"])
def test_a_tied_table_may_be_packed_in_words(nncc, cpu):
    table = (noise(301, 70) * 50).clip(-127, 127).astype(np.int8)
    ids = every_row(len(table))
    body = "r = Gather(e, ids)  y = MatMulInteger(r, t)"
    model = make_model(body, {"ids": ids}, {"e": table, "t": table.T.copy()}, ("y", "r"))
    got = nncc.run(model, {"ids": ids}, f"-mcpu={cpu}", "--device=qemu")
    assert (got["r"] == table[ids]).all()
    assert (got["y"] == table[ids].astype(np.int32) @ table.T).all()
    assert stored_bytes(nncc, model, f"-mcpu={cpu}") < 1.25 * table.nbytes


def test_a_table_that_differs_in_one_value_is_not_tied(nncc):
    other = TABLE.T.copy()
    other[-1, -1] += 1
    ids = every_row(len(TABLE))
    model = tied_model(ids, transpose=other)
    assert (nncc.run(model, {"ids": ids})["r"] == TABLE[ids]).all()
    assert stored_bytes(nncc, model) >= 2 * TABLE.nbytes


def test_only_the_tied_one_of_two_like_lookups_reads_the_packing(nncc):
    ids = every_row(len(TABLE))
    body = "t = Transpose(e)  r = Gather(e, ids)  s = Gather(f, ids)  y = MatMul(s, t)"
    model = make_model(body, {"ids": ids}, {"e": TABLE, "f": -TABLE}, ("y", "r", "s"))
    got = nncc.run(model, {"ids": ids})
    assert (got["r"] == TABLE[ids]).all()
    assert (got["s"] == -TABLE[ids]).all()


def test_a_head_that_serves_several_levels_is_stored_once(nncc):
    inputs = {f"x{side}": noise(1, 64, side, side) for side in (48, 24, 12, 6)}

    def head(names):
        body = " ".join(
            f"{x}p = Conv<pads = [1, 1, 1, 1]>({x}, w)  {x}c = Mul({x}p, s)" for x in names
        )
        weights = {"w": noise(64, 64, 3, 3), "s": noise(64, 1, 1)}
        return make_model(body, {x: inputs[x] for x in names}, weights, [f"{x}c" for x in names])

    assert stored_bytes(nncc, head(inputs)) <= stored_bytes(nncc, head(["x48"]))
    assert_agrees_with_onnx_runtime(nncc, head(inputs), inputs)


@pytest.mark.parametrize("is_first", [True, False])
def test_branches_for_one_row_and_for_many_share_their_weights(nncc, is_first):
    w = noise(384, 512)
    model = parse_model(
        """g (bool first, float[20, 512] x) => (float[1, 384] y) {
            y = If(first) <
              then_branch = a () => (float[1, 384] u) {
                s = Transpose(w)  p = MatMul(x, s)  u = ReduceMax(p, zero) },
              else_branch = b () => (float[1, 384] v) {
                t = Transpose(w)  m = ReduceMax(x, zero)  v = MatMul(m, t) }>
        }""",
        w=w,
        zero=np.array([0]),
    )
    assert stored_bytes(nncc, model) < 1.1 * w.nbytes
    assert_agrees_with_onnx_runtime(nncc, model, {"first": np.array(is_first), "x": noise(20, 512)})
