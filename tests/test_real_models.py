"""Public models in a folder `shared` beside the checkout. They are skipped where it is absent."""

import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

from harness import ARM, EVERY_CPU, ROOT, assert_close, noise, onnx_runtime

SHARED = ROOT.parent / "shared"
MODELS = ("onnx", "graphdef", "savedmodel", "tflite", "dynamic", "dynamic_int8")
QUANTIZED_MODELS = ("onnx_int8", "tflite_int8")
SMALL_GRAPHS = ("tf_ops", "tflite_ops", "tf_loops")


def each(paths, name):
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"{SHARED} is absent"))
    return [pytest.param(path, id=name(path)) for path in sorted(paths)] or [absent]


def cases(*groups):
    paths = [
        path
        for path in SHARED.glob("cases/*/case.json")
        if json.loads(path.read_text())["group"] in groups
    ]
    return each(paths, lambda path: path.parent.name)


def check_case(nncc, path, flags=()):
    case, folder = json.loads(path.read_text()), path.parent
    outputs = nncc.run(
        folder / case["model"], np.load(folder / "inputs.npz"), *case["flags"], *flags
    )
    for name, expected in np.load(folder / "expected.npz").items():
        got = outputs[name if name in outputs else name.removesuffix(":0")]
        allowed = case["tolerance"] * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(got, expected, rtol=0, atol=allowed, strict=True)
    return outputs


@pytest.mark.long
@pytest.mark.parametrize("path", cases(*MODELS, *QUANTIZED_MODELS, *SMALL_GRAPHS))
def test_model_agrees_with_its_reference(nncc, path):
    check_case(nncc, path)


@pytest.mark.long
@pytest.mark.parametrize("path", cases(*MODELS))
def test_model_agrees_with_its_reference_on_arm(nncc, path):
    check_case(nncc, path, ARM)


@pytest.mark.long
@pytest.mark.parametrize("path", cases(*QUANTIZED_MODELS))
def test_quantized_model_agrees_with_its_reference_and_is_the_same_on_every_cpu(nncc, path):
    here, *others = (check_case(nncc, path, flags) for flags in EVERY_CPU)
    for outputs in others:
        for name, values in outputs.items():
            assert values.dtype.kind == "f" or np.array_equal(values, here[name])


@pytest.mark.parametrize("path", each(SHARED.glob("corpus/mlnet/mnist_lr_model"), lambda p: p.name))
def test_a_damaged_saved_model_names_the_file(nncc, path):
    shutil.copytree(path, nncc.folder / "model", copy_function=shutil.copyfile)
    assert "the signatures are 'serving_default'" in nncc.refuses("model", "--signature", "other")
    for file in sorted(nncc.folder.glob("model/variables/*")):
        file.write_bytes(bytes(byte ^ 1 for byte in file.read_bytes()))
        assert f"{file.name}' is cut off or damaged" in nncc.refuses("model")
    file.unlink()
    assert "variables.index': No such file" in nncc.refuses("model")


@pytest.mark.long
@pytest.mark.parametrize(
    "path", each(SHARED.glob("corpus/onnx/light_*.onnx"), lambda path: path.stem)
)
def test_model_zoo_graph_runs(nncc, path):
    graph = onnx.load(path).graph
    (source,) = {value.name for value in graph.input} - {value.name for value in graph.initializer}
    (scores,) = nncc.run(path, {source: noise(1, 3, 224, 224)}).values()
    assert scores.size == 1000
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    "path", each(SHARED.glob("corpus/tflite-micro/**/*person.bmp"), lambda p: p.stem)
)
def test_a_file_that_litert_rejects_for_its_axes_finds_the_person(nncc, path):
    # Its pictures hold int8.
    pixels = np.asarray(Image.open(path)).view(np.int8).reshape(1, 96, 96, 1)
    (scores,) = nncc.run(
        SHARED / "corpus/tflite-micro/models/person_detect.tflite", {"arr_0": pixels}
    ).values()
    assert scores.argmax() == (path.stem == "person")


@pytest.mark.parametrize(
    "path", each(SHARED.glob("corpus/silero-vad/*op15.onnx"), lambda p: p.stem)
)
def test_a_voice_detector_keeps_its_state_over_a_stream(api, path):
    model = api.compile(
        path, shape={"input": (1, 576)}, bind={"sr": 16000}, state={"stateN": "state"}
    )
    session, state = onnx_runtime(path), np.zeros((2, 1, 128), np.float32)
    for step in range(40):
        chunk = np.sin(np.arange(576, dtype=np.float32) * (0.04 + step / 999))[None] ** 9 / 3
        speech, state = session.run(None, {"input": chunk, "state": state, "sr": np.array(16000)})
        assert_close(model(chunk), speech, 1e-5)
