"""Public models in a folder `shared` beside the checkout. They are skipped where it is absent."""

import json

import numpy as np
import pytest

from harness import ARM, ROOT, noise

SHARED = ROOT.parent / "shared"


def each(paths, name):
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"{SHARED} is absent"))
    return [pytest.param(path, id=name(path)) for path in sorted(paths)] or [absent]


def cases(group):
    paths = [
        path
        for path in SHARED.glob("cases/*/case.json")
        if json.loads(path.read_text())["group"] == group
    ]
    return each(paths, lambda path: path.parent.name)


@pytest.mark.parametrize("flags", [[], ARM], ids=["local", "cortex-a72"])
@pytest.mark.parametrize("path", cases("onnx"))
def test_case_agrees_with_its_reference(nncc, path, flags):
    case, folder = json.loads(path.read_text()), path.parent
    outputs = nncc.run(
        folder / case["model"], np.load(folder / "inputs.npz"), *case["flags"], *flags
    )
    for name, expected in np.load(folder / "expected.npz").items():
        allowed = case["tolerance"] * np.abs(expected).max()
        np.testing.assert_allclose(outputs[name], expected, rtol=0, atol=allowed, strict=True)


@pytest.mark.parametrize(
    "path", each(SHARED.glob("corpus/onnx/light_*.onnx"), lambda path: path.stem)
)
def test_model_zoo_graph_builds_and_runs(nncc, path):
    manifest = nncc.build(path)
    (nncc.folder / "out/libnet.a").unlink()
    (source,), (result,) = manifest["inputs"], manifest["outputs"]
    outputs = nncc.run(path, {source["name"]: noise(*source["shape"])})
    assert outputs[result["name"]].size == 1000
    assert np.isfinite(outputs[result["name"]]).all()
