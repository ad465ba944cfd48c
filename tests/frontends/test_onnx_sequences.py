"""Sequences and optional values within a model."""

import re

import numpy as np
import pytest

from harness import (
    assert_agrees_with_onnx_runtime,
    assert_one_build_agrees,
    documented_operators,
    make_model,
    noise,
)

X = noise(7, 3)
NUMBERS = {"zero": 0, "one": 1, "three": 3, "back": -1, "parts": [2, 5], "yes": True}
GROWING = """s = SequenceEmpty()
    t = Loop<body = b (int64 n, bool go, seq(float[3]) before) => (bool on, seq(float[3]) after) {
        on = Identity(go)  row = Gather(x, n)  after = SequenceInsert(before, row)
    }>(three, yes, s)"""
BODIES = [
    "s = SplitToSequence(x, three)  y = SequenceAt(s, back)",
    "s = SplitToSequence(x, parts)  t = SequenceErase(s, zero) y = ConcatFromSequence<axis = 0>(t)",
    "s = SplitToSequence<axis = 1, keepdims = 0>(x)  y = SequenceAt(s, i)",
    "s = SplitToSequence(x)  t = SequenceErase(s, i)  y = ConcatFromSequence<axis = 1>(t)",
    """n = Neg(x)  s = SequenceConstruct(x, x)  t = SequenceInsert(s, n, i)
       y = ConcatFromSequence<axis = -1, new_axis = 1>(t)""",
    "s = SequenceConstruct(x)  t = Identity(s)  u = SequenceInsert(t, x)  y = SequenceLength(u)",
    GROWING + " y = ConcatFromSequence<axis = 0, new_axis = 1>(t)",
    """s = SequenceEmpty()
       last, t = Loop<body = b (int64 n, bool go, int64 k, seq(float[3]) before)
       => (bool on, int64 next, seq(float[3]) after) { row = Gather(x, k)  next = Add(k, one)
       after = SequenceInsert(before, row)  on = Less(next, three) }>(, yes, zero, s)
       y = ConcatFromSequence<axis = 0>(t)""",
    "o = Optional(x)  h = OptionalHasElement(o)  e = OptionalGetElement(o)  y = Where(h, e, e)",
]


@pytest.mark.parametrize("body", BODIES)
def test_against_onnx_runtime(nncc, body):
    inputs = {"x": X, "i": np.array(-2)}
    assert_agrees_with_onnx_runtime(nncc, make_model(body, inputs, NUMBERS, opset=18), inputs)


def test_a_length_that_the_run_decides(api):
    body = "s = SplitToSequence<keepdims = 0>(x)  n = SequenceLength(s)  y = SequenceAt(s, i)"
    model = make_model(body, {"x": ["rows", 3], "i": np.array(0)}, outputs="yn")
    feeds = [{"x": X[:rows], "i": np.array(i)} for rows, i in ((1, 0), (7, -3), (4, 3))]
    compiled = assert_one_build_agrees(api, model, feeds, dim={"rows": "1..7"})
    with pytest.raises(api.Error, match="outside its sequence"):
        compiled(X[:4], np.array(4))


def test_unlike_tensors_cannot_be_picked_by_the_data(nncc):
    body = "s = SplitToSequence(x, parts)  y = SequenceAt(s, i)"
    assert "one shape" in nncc.refuses(make_model(body, {"x": X, "i": np.array(0)}, NUMBERS))


def test_every_documented_operator_has_a_case():
    documented = documented_operators("ONNX")["Sequences and optional values"]
    assert documented <= set(re.findall(r"= (\w+)", " ".join(BODIES)))
