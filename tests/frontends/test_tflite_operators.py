"""Every TFLite operator, against LiteRT. The cases of a group share one model."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

import lite_cases_layers as layers
import lite_cases_tensors as tensors
import random_cases
from harness import documented_operators
from lite_cases import Function, Subgraph
from lite_models import run_in_litert
from operator_cases import Op, X, assert_all_agree

GROUPS = {
    "unary": tensors.UNARY,
    "binary": tensors.BINARY,
    "reductions": tensors.REDUCTIONS,
    "movement": tensors.MOVEMENT,
    "indexing": tensors.INDEXING,
    "scatters": tensors.SCATTERS,
    "blocks": tensors.BLOCKS,
    "constants": tensors.CONSTANTS,
    "searches": tensors.SEARCHES,
    "signals": tensors.SIGNALS,
    "windows": layers.WINDOWS,
    "products": layers.PRODUCTS,
    "normalizations": layers.NORMALIZATIONS,
    "resizes": layers.RESIZES,
    "recurrent": layers.RECURRENT,
    "control": layers.CONTROL,
    "variables": layers.VARIABLES,
    "detection": layers.DETECTION,
}
# More than one, so that state counts.
RUNS = 3
# LiteRT's reference LRN leaves out the last channel of each window, unlike its other kernels.
KERNELS = {"normalizations": {"kernels": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}}


def in_litert(nncc, model, **options):
    feeds = dict(zip(model.names(model.feeds), model.feeds.values(), strict=True))
    results = run_in_litert(model.save(nncc), feeds, RUNS, **options)
    return [results[name] for name in model.names(model.outputs)]


def check(api, nncc, model, expected):
    compiled = api.compile(model.save(nncc))
    for _ in range(RUNS):
        got = compiled(*model.feeds.values())
    names, all_got = model.names(model.outputs), got if isinstance(got, tuple) else [got]
    assert_all_agree(*(dict(zip(names, each, strict=True)) for each in (all_got, expected)))


@pytest.mark.parametrize("group", GROUPS)
def test_operators(api, nncc, group):
    model = Subgraph(GROUPS[group])
    check(api, nncc, model, in_litert(nncc, model, **KERNELS.get(group, {})))


def test_mediapipes_operator(api, nncc):
    expected = in_litert(nncc, Subgraph([layers.MEDIAPIPE_AS_BUILTIN]))
    check(api, nncc, Subgraph([layers.MEDIAPIPE]), expected)


NEGATION = Op("NEG", X)
COMPOSITE = Op(
    "STABLEHLO_COMPOSITE", X, kind="CompositeOptions", decomposition=Function([X], [NEGATION])
)


def test_a_composite_is_its_decomposition(api, nncc):
    check(api, nncc, Subgraph([COMPOSITE]), [-X])


def test_an_operator_of_tensorflow(api, nncc):
    # The NodeDef has one attribute, `alpha`, which is the float 0.5.
    definition = "\x2a\x0e\x0a\x05alpha\x12\x05\x25\0\0\0\x3f"
    options = bytes(flexbuffers.Dumps(["LeakyRelu", definition]))
    model = Subgraph([Op("FlexLeakyRelu", X, custom=options)])
    check(api, nncc, model, [np.maximum(X, X / 2)])


def test_every_documented_operator_has_a_case():
    models = map(Subgraph, [*GROUPS.values(), [layers.MEDIAPIPE, COMPOSITE]])
    tested = {name for model in models for name, _ in model.operators}
    tested |= {op.name for op, _ in random_cases.TFLITE}
    assert set().union(*documented_operators("TFLite").values()) - tested == set()
