"""Each random operator has its distribution, and follows its seed alone."""

import math

import numpy as np
import pytest

from graph_cases import Graph
from harness import EVERY_CPU, floats, make_model, parse_model
from lite_cases import Subgraph
from operator_cases import Op
from random_cases import COUNT, LOGITS, ONNX, TENSORFLOW, TFLITE


def assert_follows(samples, distribution):
    """Kolmogorov and Smirnov's test, which a true sample fails once in 100,000 times."""
    values, counts = np.unique(samples.astype(float), return_counts=True)
    distance = np.abs(np.cumsum(counts) / samples.size - distribution(values)).max()
    assert distance < 2.5 / math.sqrt(samples.size)


def assert_unrelated(some, others):
    correlation = np.corrcoef(some.astype(float).ravel(), others.astype(float).ravel())[0, 1]
    assert abs(correlation) < 4.5 / math.sqrt(some.size)


def check(api, model, distribution, **flags):
    compiled = api.compile(model, seed=7, threads=1, **flags)
    first, second = compiled(), compiled()
    assert first.size == COUNT
    for samples in (first, second):
        assert_follows(samples, distribution)
    assert_unrelated(first.ravel()[1:], first.ravel()[:-1])
    assert_unrelated(first, second)
    assert_unrelated(first, api.compile(model, seed=8, **flags)())
    compiled.reset()
    np.testing.assert_array_equal(compiled(), first)
    np.testing.assert_array_equal(api.compile(model, seed=7, threads=2, **flags)(), first)


@pytest.mark.parametrize("body", ONNX)
def test_onnx(api, body):
    weights = {"x": np.full(COUNT, 0.3, np.float32), "logits": floats(LOGITS)}
    check(api, make_model(body, {}, weights, opset=15), ONNX[body])


@pytest.mark.parametrize("case", TENSORFLOW, ids=lambda case: case[0].name)
def test_tensorflow(api, nncc, case):
    graph = Graph([])
    name = graph.add(case[0])
    (nncc.folder / "graph.pbtxt").write_text(graph.text())
    check(api, "graph.pbtxt", case[1], outputs=[name])


@pytest.mark.parametrize("case", TFLITE, ids=lambda case: case[0].name)
def test_tflite(api, nncc, case):
    check(api, Subgraph([case[0]]).save(nncc), case[1])


def test_every_target_draws_the_same_numbers(nncc):
    body = "y = RandomNormalLike(x)  z = RandomUniformLike(x)"
    inputs = {"x": np.zeros(1001, np.float32)}
    model = make_model(body, inputs, outputs="yz")
    here, *elsewhere = (nncc.run(model, inputs, "--seed=5", *flags) for flags in EVERY_CPU)
    for other in elsewhere:
        np.testing.assert_equal(other, here)
    assert_unrelated(here["y"], nncc.run(model, inputs)["y"])


def test_equal_nodes_and_iterations_draw_numbers_of_their_own(api):
    model = parse_model(
        """g (float[999] x) => (a, b, rows) {
        a = RandomNormalLike(x)  b = RandomNormalLike(x)
        rows = Loop<body = step (int64 i, bool go) => (bool on, float[999] row) {
            on = Identity(go)  row = RandomNormalLike(x) }>(two, yes) }""",
        two=2,
        yes=True,
    )
    a, b, rows = api.compile(model)(np.zeros(999, np.float32))
    assert_unrelated(a, b)
    assert_unrelated(*rows)


def test_a_shuffle_keeps_its_rows(nncc):
    rows = np.arange(600, dtype=np.float32).reshape(200, 3)
    graph = Graph([])
    name = graph.add(Op("RandomShuffle", rows))
    (nncc.folder / "graph.pbtxt").write_text(graph.text())
    got = nncc.run("graph.pbtxt", graph.feeds)[name]
    np.testing.assert_array_equal(got[got[:, 0].argsort()], rows)
