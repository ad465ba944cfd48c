"""Each kind of hint is pasted, and the build must then get further."""

import json
import re
import shlex

import numpy as np
import pytest

from graph_defs import graph_text, node, placeholder
from harness import make_model, noise, parse_model

COUNT = {"zero": 0, "one": 1}


def foreign(body, **inputs):
    model = make_model(body, inputs or {"x": [3]})
    model.opset_import.add(domain="other", version=1)
    return model


def graph(*operators):
    names = ["x", *(f"n{i}" for i in range(len(operators)))]
    nodes = [
        node(b, op, a, T=np.float32) for a, b, op in zip(names, names[1:], operators, strict=False)
    ]
    return graph_text(placeholder("x", [3]), *nodes)


# The model, how many corrections it may need, and what the first has.
CASES = {
    "picture": (make_model("y = Neg(x)", {"x": [1, 3, "height", "width"]}), 1, "height=224"),
    "text": (
        parse_model(
            "g (int64[1, sequence_length] a, float[1, past, 4] b) => (y, z) "
            "{ y = Neg(a)  z = Neg(b) }"
        ),
        1,
        "--dim sequence_length=1..512 --dim past=0..512",
    ),
    "unnamed_sizes": (make_model("y = Neg(x)", {"x": [1, None, None, 3]}), 1, "--shape"),
    "no_shape": (make_model("y = Neg(x)", {"x": None}), 1, "--shape"),
    "limits": (
        make_model(
            """["it's a"] a = Range(zero, n, one)  s = ReduceSum<keepdims = 0>(a)
            b = Range(zero, s, one)  t = ReduceSum<keepdims = 0>(b)  y = Range(n, t, one)""",
            {"n": np.array(1)},
            COUNT,
        ),
        1,
        "--limit y=",
    ),
    "loop": (
        make_model(
            "y = Loop<body = b (int64 i, bool c) => (bool d, int64 r) "
            "{ d = Identity(c)  r = Neg(i) }>(n, )",
            {"n": np.array(1)},
        ),
        1,
        "--limit",
    ),
    "unknown_last": (foreign("a = Neg(x)  y = other.Thing(a)"), 1, "--output a"),
    "unknown_first": (foreign("a = other.Thing(x)  y = Neg(a)"), 2, "--input a"),
    "unknown_last_in_tensorflow": (graph("Neg", "Thing", "Identity"), 1, "--output n0"),
    "unknown_first_in_tensorflow": (graph("Thing", "Neg"), 2, "--input n0"),
}


def hint_in(message):
    return re.search(r"^  try: (.*)$", message, re.MULTILINE)[1]


@pytest.mark.parametrize("name", CASES)
def test_pasted_flags_lead_to_a_library(nncc, name):
    model, most, expected = CASES[name]
    if isinstance(model, str):
        (nncc.folder / "graph.pbtxt").write_text(model)
    path, flags = "graph.pbtxt" if isinstance(model, str) else nncc.save(model), []
    while (result := nncc("build", path, *flags, status=None)).returncode != 0:
        assert not json.loads(nncc("inspect", path, "--json", *flags).stdout)["compiles"]
        assert flags or expected in hint_in(result.stderr)
        assert (most := most - 1) >= 0, result.stderr
        flags += shlex.split(hint_in(result.stderr))
    assert flags


def test_a_value_that_must_be_constant(nncc):
    model = make_model("y = ReduceSum(x, axes)", {"x": [2, 3], "axes": np.array([0])})
    np.save(nncc.folder / "values.npy", [1])
    nncc.build(model, *shlex.split(hint_in(nncc.refuses(model))))


def test_a_folder_from_hugging_face(nncc):
    (nncc.folder / "hub/onnx").mkdir(parents=True)
    (nncc.folder / "hub/config.json").write_text("{}")
    assert hint_in(nncc.refuses("hub")).startswith("optimum-cli export onnx --model hub ")
    for name in ("model_q4", "model"):
        nncc.save(make_model("y = Neg(x)", {"x": [3]}), f"hub/onnx/{name}.onnx")
    path = hint_in(nncc.refuses("hub"))
    assert path == "hub/onnx/model.onnx"
    nncc.build(path)


def test_what_stays_out_is_named_with_another_way(nncc):
    (nncc.folder / "jax.pbtxt").write_text(graph("XlaCallModule"))
    (nncc.folder / "m.gguf").write_bytes(b"GGUF" + bytes(60))
    (nncc.folder / "m.ort").write_bytes(b"\x14\0\0\0ORTM" + bytes(60))
    laid_out = make_model("y = com.microsoft.nchwc.ReorderInput(x)", {"x": [1, 8, 2, 2]})
    ways = {"jax.pbtxt": "TFLiteConverter", "m.gguf": "genai", "m.ort": ".onnx"}
    for path, way in {**ways, nncc.save(laid_out): "ORT_ENABLE_EXTENDED"}.items():
        assert way in hint_in(nncc.refuses(path))


def test_no_message_has_a_size_that_nncc_has_named(nncc):
    body = "a = NonZero(x)  b = Cast<to = 1>(a)  y = MatMul(b, w)"
    model = make_model(body, {"x": [5]}, {"w": noise(9, 2)})
    message = nncc.refuses(model) + nncc("inspect", "model.onnx").stdout
    assert "0..5" in message
    assert not re.search(r"\b_\d", message)
