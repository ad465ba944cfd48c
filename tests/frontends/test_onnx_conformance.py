"""The onnx package's own node tests, for the operators that the docs list."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from harness import ROOT

DOCUMENTED = set(
    re.findall(
        r"`([A-Z]\w+)`",
        (ROOT / "docs/operators.md").read_text().split("## ONNX")[1].split("\n## ")[0],
    )
)

# The limits that the docs state. A case may meet one of them; all others must pass.
LIMITS = [
    "computing in float16 is not supported",
    "dropout is in training mode",
    "power is not supported on (u?int)",
    "remainder is not supported on float",
    r"\(MaxPool\): its output 1 .* is not supported",
    "uses opset [1-6],",
    "erf is supported only on float32",
]


# This case counts the overhang of ceil_mode as padding. ONNX Runtime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_in_scope(case):
    values = [as_array(value) for side in case.data_sets[0] for value in side]
    return (
        case.name != DISPUTED
        and all(node.op_type in DOCUMENTED and not node.domain for node in case.model.graph.node)
        and all(
            isinstance(x, np.ndarray) and x.dtype.isbuiltin == 1 and x.dtype.kind in "biuf"
            for x in values
        )
        and all(value.type.HasField("tensor_type") for value in case.model.graph.input)
    )


with warnings.catch_warnings(action="ignore"):
    CASES = sorted(filter(is_in_scope, collect_testcases()), key=lambda case: case.name)


def run_binding_what_decides_shapes(nncc, model, inputs):
    flags = []
    while True:
        np.savez(nncc.folder / "in.npz", **inputs)
        result = nncc("run", model, "--feed", "in.npz", "--save", "out.npz", *flags, status=None)
        wanted = re.search(r"'(.+)' must be known at compile time", result.stderr.split("): ")[-1])
        if not wanted:
            return result
        # Where it is computed from inputs, the last ones are the parameters.
        name = wanted[1] if wanted[1] in inputs else list(inputs)[-1]
        np.save(nncc.folder / f"{len(flags)}.npy", inputs.pop(name))
        flags.append(f"--bind={name}={len(flags)}.npy")


def test_every_documented_operator_has_a_case():
    assert {node.op_type for case in CASES for node in case.model.graph.node} == DOCUMENTED


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(nncc, case):
    graph, (inputs, expected) = case.model.graph, case.data_sets[0]
    named = {value.name: as_array(x) for value, x in zip(graph.input, inputs, strict=True)}
    result = run_binding_what_decides_shapes(nncc, nncc.save(case.model), named)
    if result.returncode == 1 and re.search("|".join(LIMITS), result.stderr):
        pytest.xfail("a documented limit")
    assert result.returncode == 0, result.stderr
    outputs = np.load(nncc.folder / "out.npz")
    for value, wanted in zip(graph.output, map(as_array, expected), strict=True):
        np.testing.assert_allclose(
            outputs[value.name], wanted, case.rtol, max(case.atol, 1e-6), strict=True
        )
