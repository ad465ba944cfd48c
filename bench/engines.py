"""Each engine loads a model, and returns a function that runs it and gives its first output.

They import their runtimes only when called, since a board may have only some.
"""

import ctypes
import json
import os
import subprocess
import sys
import weakref
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

# A race is no reason for the peers to report to their makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

Tensors = dict[str, Any]
Run = Callable[[], Any]
Engine = Callable[[Path, Tensors, int], Run]


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("threads", ctypes.c_int32),
        ("spin_microseconds", ctypes.c_int32),
        ("pointers", ctypes.c_void_p * 5),
    )


def nncc(folder: Path, inputs: Tensors, threads: int) -> Run:
    """`folder` has a shared library of the name `net`."""
    library, context = ctypes.CDLL(str(folder.resolve() / "libnet.so")), ctypes.c_void_p()
    options = Options(ctypes.sizeof(Options), threads, -1)
    if status := library.net_create(ctypes.byref(options), ctypes.byref(context)):
        raise RuntimeError(f"net_create returned {status}")
    manifest = json.loads((folder / "net.json").read_text())
    outputs = [np.empty(port["shape"], port["dtype"]) for port in manifest["outputs"]]
    arrays = [inputs[port["name"]] for port in manifest["inputs"]] + outputs
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]

    def run() -> Any:
        if status := library.net_run(context, *pointers):
            raise RuntimeError(f"net_run returned {status}")
        return outputs[0]

    weakref.finalize(run, library.net_destroy, context)
    return run


def open_session(
    model: Path, threads: int, sizes: dict[str, int] | None = None, optimizes: bool = True
) -> Any:
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if not optimizes:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    return runtime.InferenceSession(model, options)


def onnx_runtime(model: Path, inputs: Tensors, threads: int) -> Run:
    """It is told the sizes beforehand, as nncc is."""
    sizes = {
        name: size
        for port in open_session(model, threads).get_inputs()
        for name, size in zip(port.shape, inputs[port.name].shape, strict=True)
        if isinstance(name, str)
    }
    session = open_session(model, threads, sizes)
    return lambda: session.run(None, inputs)[0]


def onnx_reference(model: Path, inputs: Tensors, threads: int) -> Run:
    """The graph as it is written. The fused 8-bit kernels saturate on some CPUs."""
    session = open_session(model, threads, optimizes=False)
    return lambda: session.run(None, inputs)[0]


def openvino(model: Path, inputs: Tensors, threads: int) -> Run:
    runtime = import_module("openvino")
    core = runtime.Core()
    graph = core.read_model(model)
    graph.reshape({index: list(value.shape) for index, value in enumerate(inputs.values())})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(graph, "CPU", {"PERFORMANCE_HINT": "LATENCY", **settings})
    request = compiled.create_infer_request()
    for index, value in enumerate(inputs.values()):
        request.set_input_tensor(index, runtime.Tensor(value))

    def run() -> Any:
        request.infer(share_outputs=True)
        return request.output_tensors[0].data

    return run


def convert_for_ncnn(model: Path) -> None:
    """Leaves nothing if its converter is absent or fails, and ncnn then sits the race out."""
    converter = Path(sys.executable).with_name("pnnx")
    if (
        model.suffix == ".onnx"
        and converter.exists()
        and not model.with_suffix(".ncnn.param").exists()
    ):
        command = [str(converter), model.name, "fp16=0"]
        subprocess.run(command, cwd=model.parent, check=False, capture_output=True)


def ncnn(model: Path, inputs: Tensors, threads: int, allows_float16: bool = False) -> Run:
    runtime, (image,) = import_module("ncnn"), inputs.values()
    net = runtime.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = threads, False
    if not allows_float16:
        # On Arm that is its default.
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param(str(model.with_suffix(".ncnn.param"))) or net.load_model(
        str(model.with_suffix(".ncnn.bin"))
    ):
        raise RuntimeError("it cannot load the converted model")
    # As in its own benchmark, a run then reuses the memory of the one before. Any earlier, and
    # weights would come from these pools too, which Python may free before the net.
    pools = runtime.UnlockedPoolAllocator(), runtime.PoolAllocator()
    for pool in pools:
        pool.set_size_compare_ratio(0)
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    source, names = runtime.Mat(image[0]).clone(), sorted(net.output_names())

    def run(_kept_alive: object = pools) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", source)
            results = [extractor.extract(name)[1] for name in names]
            return np.array(results[0])

    return run


def litert(model: Path, inputs: Tensors, threads: int, kernels: str = "AUTO") -> Run:
    runtime = import_module("ai_edge_litert.interpreter")
    lite = runtime.Interpreter(
        str(model),
        num_threads=threads,
        experimental_op_resolver_type=runtime.OpResolverType[kernels],
    )
    lite.allocate_tensors()
    sources, result = lite.get_input_details(), lite.get_output_details()[0]

    def run() -> Any:
        for source in sources:
            lite.set_tensor(source["index"], inputs[source["name"]])
        lite.invoke()
        return lite.get_tensor(result["index"])

    return run


# What every engine must agree with. XNNPACK, LiteRT's default, rounds integers in its own way.
REFERENCES: dict[str, Engine] = {
    ".onnx": onnx_reference,
    ".tflite": partial(litert, kernels="BUILTIN_REF"),
}
PEERS: dict[str, dict[str, Engine]] = {
    ".onnx": {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino, "ncnn": ncnn},
    ".tflite": {"LiteRT": litert, "OpenVINO": openvino},
}
