"""Drives the nncc program as a user does, in a folder of the test's own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from system_programs import need_those_in

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("NNCC", ROOT / "build" / "nncc")).resolve()
# For the Python package, which the tests take from the checkout.
os.environ["NNCC_PROGRAM"] = str(PROGRAM)
# No test may pass thanks to a fallback.
os.environ["NNCC_STRICT"] = "1"
ARM = ["-mcpu=cortex-a72", "--device", "qemu"]
# Each multiplies integers in another way.
EVERY_CPU = [[], ARM, *([f"-mcpu={cpu}", "--device=qemu"] for cpu in ("cortex-a76", "cortex-a7"))]


def documented_operators(heading):
    """The names in each row of a table in docs/operators.md."""
    page = (ROOT / "docs/operators.md").read_text()
    table = page.split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| (`.*) \|$", table, re.MULTILINE)
    assert rows
    return {kind: set(re.findall(r"`(\w+)`", names)) for kind, names in rows}


def floats(values):
    return np.array(values, np.float32)


def as_array(values):
    """Python's floats become float32, and its integers int32."""
    array = np.asarray(values)
    if isinstance(values, np.ndarray | np.generic) or array.dtype == bool:
        return array
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int32)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def layer_weights(*shape, seed=0):
    """For a convolution or a matmul that keeps the size of its input's values."""
    terms = np.prod(shape[1:]) if len(shape) > 2 else shape[0]
    return noise(*shape, seed=seed) / np.float32(np.sqrt(terms))


def rms_error(got, expected):
    return np.sqrt(np.mean((got - expected) ** 2) / np.mean(expected**2))


def declare(name, array):
    element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element, array.shape)


def make_model(body, inputs, weights=None, outputs=("y",), opset=13):
    """`body` is ONNX's text syntax. An input is an array, or the declared shape of a float."""
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    if "com.microsoft." in body:
        header = header.replace("]>", ', "com.microsoft": 1]>')
    model = onnx.parser.parse_model(f"{header} graph () => () {{ {body} }}")
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            model.graph.input.append(declare(name, value))
        else:
            info = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, value)
            model.graph.input.append(info)
    for name, value in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    return model


def parse_model(text, opset=18, **weights):
    """`text` is a whole graph in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def small_cnn():
    """Enough work for threads, with a Winograd, a depthwise, a pooling and a matmul kernel."""
    return make_model(
        """a = Conv<pads = [1, 1, 1, 1]>(x, w1)  b = Relu(a)
           c = Conv<pads = [1, 1, 1, 1], group = 32>(b, w2)
           d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
           e = Flatten(d)  y = MatMul(e, w3)""",
        {"x": [1, 16, 24, 24]},
        {"w1": noise(32, 16, 3, 3), "w2": noise(32, 1, 3, 3), "w3": noise(32 * 12 * 12, 10)},
    )


class Nncc:
    def __init__(self, folder, cache):
        self.folder = folder
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.programs = folder / "bin"
        self.environment = {
            **os.environ,
            "PATH": f"{self.programs}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(cache),
            "NNCC_PYTHON": sys.executable,
            "PYTHONPATH": str(ROOT / "python"),
            "TMPDIR": str(self.temporary),
        }

    def __call__(self, *arguments, status=0, **options):
        """`status` None accepts any. No run may leave a temporary file behind."""
        need_those_in(arguments)
        result = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
            **options,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        assert not list(self.folder.rglob(".nncc-*"))
        return result

    def save(self, model, name="model.onnx"):
        """Passes a path through."""
        if not isinstance(model, onnx.ModelProto):
            return model
        (self.folder / name).write_bytes(model.SerializeToString())
        return name

    def run(self, model, inputs, *flags):
        np.savez(self.folder / "in.npz", **inputs)
        self("run", self.save(model), "--feed", "in.npz", "--save", "out.npz", *flags)
        return dict(np.load(self.folder / "out.npz"))

    def compute(self, body, inputs, weights=None, opset=13):
        """The output `y` of a graph."""
        return self.run(make_model(body, inputs, weights, opset=opset), inputs)["y"]

    def build(self, model, *flags, name="net"):
        """Writes into `out`, and returns the manifest."""
        self("build", self.save(model), "--name", name, "-o", "out", *flags)
        return json.loads((self.folder / "out" / f"{name}.json").read_text())

    def refuses(self, model, *flags, status=1):
        """The message of a build that fails and writes nothing."""
        result = self("build", self.save(model), "-o", "out", *flags, status=status)
        assert not (self.folder / "out").exists()
        assert not result.stdout
        assert "error: " in result.stderr
        return result.stderr

    def tool(self, *command):
        """The output of another program, which must succeed."""
        need_those_in(command)
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


def assert_close(got, expected, tolerance=1e-6):
    expected = np.asarray(expected)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def onnx_runtime(model):
    """A session that runs the graph as it is written. `model` is a path, or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    is_proto = isinstance(model, onnx.ModelProto)
    return onnxruntime.InferenceSession(model.SerializeToString() if is_proto else model, options)


def assert_matches(got, expected, tolerance=1e-4, label=""):
    """The tolerance is a share of the largest magnitude."""
    largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=0.01)
    np.testing.assert_allclose(got, expected, 0, tolerance * largest, err_msg=label, strict=True)


def assert_agrees_with_onnx_runtime(nncc, model, inputs, *flags, tolerance=1e-4):
    path = nncc.save(model)
    session = onnx_runtime(nncc.folder / path)
    got = nncc.run(path, inputs, *flags)
    for output, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        assert_matches(got[output.name], expected, tolerance, output.name)


def assert_one_build_agrees(api, model, feeds, tolerance=1e-4, **flags):
    """With ONNX Runtime, on each of `feeds`. Returns the compiled model."""
    compiled, session = api.compile(model, **flags), onnx_runtime(model)
    for feed in feeds:
        got = compiled(**feed)
        label = str({name: value.shape for name, value in feed.items()})
        all_got = got if isinstance(got, tuple) else [got]
        for ours, expected in zip(all_got, session.run(None, feed), strict=True):
            assert_matches(ours, expected, tolerance, label)
    return compiled
