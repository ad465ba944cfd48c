"""build, tune, inspect, compile and the backend."""

import gc
import json
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

from harness import assert_close, floats, make_model, noise, rms_error, small_cnn


class Foreign:
    """A tensor of some other library, which speaks only DLPack."""

    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


def difference_and_sum(shape=(2, 3)):
    return make_model("y = Sub(a, b)  z = Add(a, b)", {"a": shape, "b": shape}, outputs=("y", "z"))


def test_a_compiled_model_agrees_with_onnx_runtime(api):
    model, x = small_cnn(), noise(1, 16, 24, 24)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    for flags in ({"mcpu": "native", "threads": 2}, {"weights": "external"}):
        assert_close(api.compile(model, **flags)(x) / 1000, expected / 1000, 1e-4)


def test_inputs_go_by_position_or_name_and_come_in_any_arrangement(api):
    model, a, b = api.compile(difference_and_sum()), noise(2, 3), noise(2, 3, seed=1)
    assert repr(model) == (
        "<nncc.Model (a: float32[2, 3], b: float32[2, 3]) -> float32[2, 3], float32[2, 3]>"
    )
    read_only = np.frombuffer(a.tobytes(), np.float32).reshape(2, 3)
    misaligned = np.frombuffer(b"." + a.tobytes(), np.float32, offset=1).reshape(2, 3)
    for first in (a, Foreign(a), np.asfortranarray(a), read_only, misaligned):
        for y, z in (model(first, b), model(b=b, a=first), model(first, b=b)):
            assert np.array_equal(y, a - b) and np.array_equal(z, a + b)


def test_nothing_is_copied(api):
    shape = (1000, 1000)
    model = api.compile(difference_and_sum(shape))
    a, y, z = noise(*shape), np.empty(shape, "f"), np.empty(shape, "f")
    tracemalloc.start()
    model.run([a, Foreign(a)], [Foreign(y), z])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < a.nbytes / 100
    assert not y.any() and np.array_equal(z, 2 * a)


@pytest.mark.parametrize(
    ("wrong", "kind", "message"),
    [
        (noise(3, 2), ValueError, "input 'b' has shape [3, 2], and must be float32[2, 3]"),
        (np.zeros((2, 3)), TypeError, "input 'b' has type float64, and must be float32[2, 3]"),
        (np.zeros((2, 3), ">f4"), TypeError, "input 'b' has type >f4"),
        (Foreign(noise(2, 3), 2), ValueError, "input 'b' is on cuda, and must be float32[2, 3] on"),
        ([[1.0] * 3] * 2, TypeError, "input 'b' is a list, and must be a NumPy array"),
    ],
)
def test_a_wrong_input_is_named(api, wrong, kind, message):
    model = api.compile(difference_and_sum())
    with pytest.raises(kind) as raised:
        model(noise(2, 3), wrong)
    assert message in str(raised.value)


def test_wrong_calls(api):
    model, a = api.compile(difference_and_sum()), noise(2, 3)
    for inputs, named in [((a,), {}), ((a, a, a), {}), ((a,), {"a": a}), ((a, a), {"c": a})]:
        with pytest.raises(TypeError, match=r"the model's inputs are \['a', 'b'\]"):
            model(*inputs, **named)
    with pytest.raises(ValueError, match="output 'z' must be writable, aligned and in C order"):
        model.run([a, a], [a.copy(), np.empty((3, 2), "f").T])
    with pytest.raises(api.Error, match="overlap"):
        model.run([a, a], [a, a.copy()])


def test_a_status_is_an_exception_and_the_model_goes_on(api):
    graph = make_model("y = Gather(w, i)", {"i": np.array(0)}, {"w": floats([10, 20, 30])})
    model = api.compile(graph)
    with pytest.raises(api.Error, match="out of range"):
        model(3)
    assert model(np.int64(-1)) == 30


def test_bfloat16_and_empty_tensors(api):
    inputs = {"x": np.array([1.5, -2], ml_dtypes.bfloat16), "e": np.zeros((0, 2), "f")}
    model = api.compile(make_model("y = Neg(x)  z = Relu(e)", inputs, outputs=("y", "z")))
    y, z = model(**inputs)
    assert (y.dtype, y.tolist(), z.shape) == (ml_dtypes.bfloat16, [-1.5, 2], (0, 2))


def test_threads_call_at_once_and_the_gil_is_free_meanwhile(api):
    graph = make_model("y = MatMul(x, x)", {"x": [700, 700]})
    model, inputs = api.compile(graph, threads=1), [noise(700, 700, seed=i) for i in range(4)]
    expected = [model(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(model, inputs * 3), expected * 3))

    # With such an interval, this thread gets the GIL only where the other gives it up.
    y, events, interval = np.empty((700, 700), "f"), [], sys.getswitchinterval()

    def call():
        for _ in range(200):
            if not events:
                model.run(inputs[:1], [y])
        events.append("done")

    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=call)
        thread.start()
        events.append("meanwhile")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["meanwhile", "done"]


def test_a_dropped_model_leaves_nothing_behind(api):
    def libraries():
        return Path("/proc/self/maps").read_text().count("libnet.so")

    gc.collect()
    before = libraries()
    model = api.compile(small_cnn(), threads=2)
    assert libraries() > before
    del model
    assert libraries() == before


def test_sizes_and_constants_as_keywords(api):
    graph = make_model("t = Mul(x, k)  y = Relu(t)", {"x": ["n", "width"], "k": ["width"]})
    k = floats([1, -1])
    for flags in ({"dim": {"n": 3, "width": 2}}, {"shape": {"x": (3, 2)}}):
        model = api.compile(graph, bind={"k": k}, outputs="t", **flags)
        assert np.array_equal(model(noise(3, 2)), noise(3, 2) * k)
    for examples in ((noise(5, 2), k), {"k": k, "x": noise(5, 2)}):
        assert api.compile(graph, examples).outputs[0].shape == (5, 2)


def test_calls_of_equal_shapes_do_not_depend_on_those_between_them(api):
    graph = make_model("y = Relu(x)  at = NonZero(y)", {"x": ["n"]})
    model = api.compile(graph, dim={"n": "1..8"}, outputs=["y", "at"])
    full, sparse = floats([1, 2, 3]), floats([1, -2, 3])
    for x in (full, full, sparse, full, full, None, full, full[:2], full, sparse, sparse, full):
        if x is None:
            model.run([full[:1]], [np.empty(1, "f"), np.empty((1, 1), np.int64)])
            continue
        y, at = model(x)
        assert np.array_equal(y, np.maximum(x, 0)) and np.array_equal(at, np.nonzero(x > 0))


def test_build_and_inspect(api, nncc):
    path = nncc.save(small_cnn(), "-my model.onnx")
    built = api.build(path, output_dir="out", mcpu=["cortex-a53", "cortex-a76"])
    assert built.library.is_file() and built.header.parent == nncc.folder / "out"
    assert built.manifest["target"]["cpu"] == "cortex-a76"
    expected = json.loads(nncc("inspect", f"./{path}", "--json").stdout)
    assert api.inspect(Path(path).read_bytes(), report="page.html") == expected
    assert Path("page.html").exists()
    with pytest.raises(api.Error, match=r"cannot run code for aarch64\n  try: nncc\.build"):
        api.compile(path, mcpu="cortex-a72")


def test_errors_and_warnings_of_the_compiler(api):
    with pytest.raises(api.Error, match="needs sizes for 'h' and 'w'") as raised:
        api.build(make_model("y = Relu(x)", {"x": [1, "h", "w"]}))
    assert raised.value.hint == "--dim h=1..512 --dim w=1..512"
    with pytest.raises(api.UsageError, match="cortex-a72"):
        api.build(small_cnn(), mcpu="cortex-a72x")
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'cpu'\. Did you mean 'mcpu'"):
        api.build(small_cnn(), cpu="native")
    with pytest.raises(TypeError, match="Did you mean 'output_dir'"):
        api.build(small_cnn(), out_dir="out")
    with pytest.raises(TypeError, match="and not a path"):
        api.build(small_cnn(), "out")
    with pytest.raises(TypeError, match="and not int"):
        api.build(7)
    Path("empty.jsonl").touch()
    with pytest.warns(UserWarning, match="the tuning log is of no use"):
        api.build(small_cnn(), tuning_log=Path("empty.jsonl"))


def test_what_tune_finds_compile_uses(api):
    models = [small_cnn(), difference_and_sum()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*throttles")
        tuning = api.tune(models, trials=4, threads=1)
    assert (tuning.log, tuning.failures) == (Path("nncc-tuning.jsonl"), 0)
    assert 2 <= tuning.trials <= 4
    assert [(each.threads, each.seconds_after > 0) for each in tuning.models] == [(1, True)] * 2
    for model in models:
        kernels = api.compile(model, threads=1).manifest["kernels"]
        assert {kernel["schedule_source"] for kernel in kernels} == {"measured"}


def test_the_backend_compiles_for_each_shape_and_what_decides_one(api):
    inputs = {"x": ["n", "m"], "s": np.array([0, 0])}
    prepared = api.backend.prepare(make_model("t = Abs(s)  y = Reshape(x, t)", inputs))
    for shape, sizes in [((2, 3), [3, 2]), ((2, 3), [1, -6]), ((4, 1), [2, 2]), ((2, 3), [3, 2])]:
        outputs = prepared.run([noise(*shape), np.array(sizes)])
        assert np.array_equal(outputs["y"], noise(*shape).reshape(np.abs(sizes)))
    assert prepared._bound == {"s"}
    node = onnx.helper.make_node("Clip", ["x", "", "top"], ["y"])
    assert api.backend.run_node(node, [floats([1, 3]), floats(2)])[0].tolist() == [1, 2]
    assert api.backend.is_compatible(small_cnn())
    assert not api.backend.is_compatible(make_model("y = TfIdfVectorizer(x)", {"x": [1]}))
    assert not api.backend.supports_device("CUDA")


def test_calibration_takes_any_iterable_of_arrays(api):
    w = noise(128, 256)
    model = make_model(
        "s = Sub(x, z)  y = MatMul(s, w)", {"x": [64, 128], "z": [64, 128]}, {"w": w}
    )
    xs, zs = noise(40, 64, 128), noise(40, 64, 128, seed=1)
    x, z = noise(64, 128, seed=2), noise(64, 128, seed=3)
    kinds = [
        zip(xs, zs, strict=True),
        ({"z": b, "x": a} for a, b in zip(xs, zs, strict=True)),
        {"x": xs, "z": zs},
    ]
    first, *others = (
        api.compile(model, precision="int8", calibration=each)(x, z) for each in kinds
    )
    assert 0.003 < rms_error(first, (x - z) @ w) < 0.03
    assert all(np.array_equal(first, other) for other in others)
    with pytest.raises(api.Error, match="no samples"):
        api.compile(model, precision="int8", calibration=iter([]))
