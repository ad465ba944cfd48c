"""The onnx package's own node tests of the standard domain, on plain numeric tensors."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import random_cases
from harness import ROOT

DOCUMENTED = set(
    re.findall(
        r"`([A-Z]\w+)`",
        (ROOT / "docs/operators.md").read_text().split("## ONNX")[1].split("| com.microsoft")[0],
    )
)

# A case must pass, unless it is refused for one of these operators or limits.
EXCLUDED = {
    "packed codes of a few bits": "DequantizePacked Pack Unpack",
    "text, pictures and optional values": "ImageDecoder OptionalGetElement OptionalHasElement "
    "TfIdfVectorizer",
}
LIMITS = ["dropout is in training mode", "uses opset [1-6],"]

# This case counts the overhang of ceil_mode as padding. ONNX Runtime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

PLAIN_TYPES = {*range(1, 8), *range(9, 14), onnx.TensorProto.BFLOAT16}


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_in_scope(case):
    graph = case.model.graph
    return not any(node.domain for node in graph.node) and all(
        value.type.tensor_type.elem_type in PLAIN_TYPES for value in [*graph.input, *graph.output]
    )


with warnings.catch_warnings(action="ignore"):
    CASES = sorted(filter(is_in_scope, collect_testcases()), key=lambda case: case.name)


def inputs_behind(graph, name):
    """The model's inputs that a tensor depends on for more than their shapes."""
    for node in graph.node:
        if name in node.output:
            sources = [] if node.op_type in ("Shape", "Size") else node.input
            return {found for source in sources for found in inputs_behind(graph, source)}
    return {name} & {value.name for value in graph.input}


def run_binding_what_decides_shapes(nncc, model, inputs):
    path, flags = nncc.save(model), []
    while True:
        np.savez(nncc.folder / "in.npz", **inputs)
        result = nncc("run", path, "--feed", "in.npz", "--save", "out.npz", *flags, status=None)
        wanted = re.search(r"--(bind|limit) '?([^=]+)=", result.stderr)
        if not wanted or result.returncode == 0:
            return result
        if wanted[1] == "limit":
            flags.append(f"--limit={wanted[2]}=100")
            continue
        # Within a branch, the last inputs are the parameters.
        for name in inputs_behind(model.graph, wanted[2]) & set(inputs) or list(inputs)[-1:]:
            np.save(nncc.folder / f"{len(flags)}.npy", inputs.pop(name))
            flags.append(f"--bind={name}={len(flags)}.npy")


def reason_for_refusal(message):
    unsupported = set(re.findall(r"ai\.onnx\.(\w+) \(", message))
    if unsupported <= {name for names in EXCLUDED.values() for name in names.split()}:
        for reason, names in EXCLUDED.items():
            if unsupported & set(names.split()):
                return reason
    return next((limit for limit in LIMITS if re.search(limit, message)), None)


def test_every_documented_operator_has_a_case():
    tested = {node.op_type for case in CASES for node in case.model.graph.node}
    tested |= {body.split()[2].split("<")[0].split("(")[0] for body in random_cases.ONNX}
    assert DOCUMENTED - tested == {"SimplifiedLayerNormalization"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(nncc, case, request):
    if case.name == DISPUTED:
        request.applymarker(pytest.mark.xfail(reason="the case is disputed", strict=True))
    graph, (inputs, expected) = case.model.graph, case.data_sets[0]
    named = {value.name: as_array(x) for value, x in zip(graph.input, inputs, strict=True)}
    result = run_binding_what_decides_shapes(nncc, case.model, named)
    if result.returncode == 1 and (reason := reason_for_refusal(result.stderr)):
        pytest.xfail(f"refused: {reason}")
    assert result.returncode == 0, result.stderr
    outputs = np.load(nncc.folder / "out.npz")
    for value, array in zip(graph.output, map(as_array, expected), strict=True):
        got, wanted, rtol = outputs[value.name], np.asarray(array), case.rtol
        if wanted.dtype.name == "bfloat16":
            # NumPy saves them as raw pairs of bytes. ONNX's own runner allows the same two ulp.
            got, wanted = got.view(wanted.dtype).astype("f"), wanted.astype("f")
            rtol = max(rtol, 2**-6)
        if "bernoulli" in case.name:
            # It expects the numbers of NumPy's generator.
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            assert set(got.tolist()) <= {0, 1}
        elif wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol, max(case.atol, 1e-6), strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)
