"""The onnx package's own node tests. Each passes, or is refused for a listed reason."""

import re
import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import random_cases
from harness import ROOT
from sampling import mostly_long

DOCUMENTED = set(
    re.findall(
        r"`([A-Z]\w+)`",
        (ROOT / "docs/operators.md").read_text().split("## ONNX")[1].split("| Sequences")[0],
    )
)

# A case must pass, unless it is refused for one of these operators or limits.
EXCLUDED = {
    "packed codes of a few bits": "DequantizePacked Pack Unpack",
    "text and pictures": "ImageDecoder RegexFullMatch StringConcat StringNormalizer StringSplit "
    "TfIdfVectorizer",
    "a function over a sequence": "SequenceMap",
    "previews and training": "Adagrad Adam FlexAttention Momentum",
}
LIMITS = {
    "dropout in training mode": "dropout is in training mode",
    "strings or sequences as inputs": "type (STRING|sequence or map)",
    "a sequence of unlike tensors as an output": r"must have one shape|and must be \d in 'seq'",
    "an optional that the run decides": "a run cannot decide",
}

# This case counts the overhang of ceil_mode as padding. ONNX Runtime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def as_array(value):
    """A sequence is one tensor, and a type of a byte or less is a byte."""
    if isinstance(value, list):
        return np.stack(value)
    array = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    name = np.asarray(array).dtype.name
    if name.startswith(("float8", "float4")):
        return array.view(np.uint8)
    return array.astype(name[:-1] + "8") if name[-4:] in ("int4", "int2") else array


with warnings.catch_warnings(action="ignore"):
    CASES = sorted(collect_testcases(), key=lambda case: case.name)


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
    unsupported = set(re.findall(r"ai\.onnx[a-z.]*\.(\w+) \(", message))
    if unsupported <= {name for names in EXCLUDED.values() for name in names.split()}:
        for reason, names in EXCLUDED.items():
            if unsupported & set(names.split()):
                return reason
    return next((reason for reason, words in LIMITS.items() if re.search(words, message)), None)


def test_every_documented_operator_has_a_case():
    tested = {node.op_type for case in CASES for node in case.model.graph.node}
    tested |= set(re.findall(r"= (\w+)", " ".join(random_cases.ONNX)))
    assert DOCUMENTED - tested == {"SimplifiedLayerNormalization"}


def parameters():
    families = defaultdict(list)
    for case in CASES:
        if "_expanded" in case.name:
            # It repeats another case, with its operator spelled out in many simpler ones.
            yield pytest.param(case, id=case.name, marks=pytest.mark.long)
        else:
            families[tuple(node.op_type for node in case.model.graph.node)].append(case)
    for family in families.values():
        yield from mostly_long(family, lambda case: case.name)


@pytest.mark.parametrize("case", list(parameters()))
def test_node(nncc, case, request):
    if case.name == DISPUTED:
        request.applymarker(pytest.mark.xfail(reason="the case is disputed", strict=True))
    graph, (inputs, expected) = case.model.graph, case.data_sets[0]
    if case.name == "test_optional_has_element_empty_optional_input":
        pytest.xfail("refused: an optional input cannot be left out")
    if all(
        isinstance(x, np.ndarray | np.generic | onnx.TensorProto)
        and as_array(x).dtype.kind not in "OU"
        for x in inputs
    ):
        named = {value.name: as_array(x) for value, x in zip(graph.input, inputs, strict=True)}
        result = run_binding_what_decides_shapes(nncc, case.model, named)
    else:
        result = nncc("build", nncc.save(case.model), status=1)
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
