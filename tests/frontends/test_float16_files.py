"""A model of float16 keeps 16-bit weights, and is computed in float32."""

import json

import numpy as np
import pytest

from graph_defs import Raw, const, node, placeholder, save_graph
from harness import EVERY_CPU, assert_matches, make_model, noise

HALF, SINGLE = Raw("type: DT_HALF"), Raw("type: DT_FLOAT")
W = (noise(96, 200) / 10).astype(np.float16)


def weights_bytes(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *flags).stdout)["weights_bytes"]


@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.parametrize("cpu", [*EVERY_CPU, ["-mcpu=x86-64"]], ids=str)
def test_onnx(nncc, cpu, rows):
    x = noise(rows, 96).astype(np.float16)
    model = make_model("a = MatMul(x, w)  b = Relu(a)  y = Cast<to = 1>(b)", {"x": x}, {"w": W})
    expected = np.maximum(x.astype(np.float32) @ W.astype(np.float32), 0)
    # The sums are float32, so the only rounding is that of the value which is cast.
    got = nncc.run(model, {"x": x}, *cpu)["y"]
    assert np.mean(got == expected.astype(np.float16)) > 0.98
    assert_matches(got, expected, 2**-11)
    assert weights_bytes(nncc, model, *cpu) < 1.3 * W.nbytes


def test_a_normalization_is_not_folded_into_them(nncc):
    w = (noise(64, 48, 1, 1) / 7).astype(np.float16)
    moments = {name: np.abs(noise(64, seed=seed)) + 0.5 for seed, name in enumerate("sbmv")}
    body = "f = Cast<to = 1>(w)  a = Conv(x, f)  y = BatchNormalization(a, s, b, m, v)"
    x = noise(1, 48, 9, 9)
    model = make_model(body, {"x": x}, {"w": w, **moments})
    s, b, m, v = (value[:, None, None] for value in moments.values())
    sums = np.einsum("oi,nihw->nohw", w[..., 0, 0].astype(np.float32), x)
    assert_matches(nncc.run(model, {"x": x})["y"], (sums - m) / np.sqrt(v + 1e-5) * s + b, 1e-6)
    assert weights_bytes(nncc, model) < 1.3 * w.nbytes


def test_a_table(nncc):
    ids = np.int64([3, 95, 0])
    model = make_model("y = Gather(w, ids)", {"ids": ids}, {"w": W})
    assert np.array_equal(nncc.run(model, {"ids": ids})["y"], W[ids])
    assert weights_bytes(nncc, model) < 1.1 * W.nbytes


def test_tensorflow_as_mixed_float16_writes_it(nncc):
    """The variables are float32, and each layer casts them and its input."""
    x, w, bias = noise(5, 96) * 4000, noise(96, 200), noise(200)
    graph = save_graph(
        nncc,
        placeholder("x", x.shape),
        const("w", w),
        const("b", bias),
        *(node(f"{name}16", "Cast", name, SrcT=SINGLE, DstT=HALF) for name in "xwb"),
        node("product", "MatMul", "x16", "w16", T=HALF),
        node("sum", "BiasAdd", "product", "b16", T=HALF),
        node("active", "Relu", "sum", T=HALF),
        node("y", "Cast", "active", SrcT=HALF, DstT=SINGLE),
    )
    x16, w16, b16 = (each.astype(np.float16).astype(np.float32) for each in (x, w, bias))
    expected = np.maximum(x16 @ w16 + b16, 0)
    assert expected.max() > 65504
    assert_matches(nncc.run(graph, {"x": x}, *EVERY_CPU[2])["y"], expected, 1e-6)
    assert weights_bytes(nncc, graph) < 0.65 * w.nbytes


@pytest.mark.parametrize("cpu", EVERY_CPU, ids=str)
def test_a_cast_from_float64(nncc, cpu):
    x = noise(100).astype(np.float64)
    model = make_model("y = Cast<to = 10>(x)", {"x": x})
    assert np.array_equal(nncc.run(model, {"x": x}, *cpu)["y"], x.astype(np.float16))
