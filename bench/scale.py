"""How the time and the memory of a build grow with a model's nodes, and with its weights.

usage: scale.py NNCC [NAME ...]    (needs onnx and GNU time)

Each build starts with an empty kernel cache. The memory is that of the largest process.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

RANDOM = np.random.default_rng(0)
NODE_COUNTS = (2_000, 20_000)
# Each link turns {x} into {y}. {w} and {b} are weights of its own, and {t} is a name to spare.
CHAINS = {
    "convolutions": "{t} = Conv<pads = [1, 1, 1, 1]>({x}, {w})  {y} = Relu({t})",
    "pointwise": "{t} = Add({x}, {b})  {y} = Tanh({t})",
    "scales": "{t} = Mul({x}, {b})  {y} = Add({t}, {b})",
    "residuals": "{t} = Softmax({x})  {y} = Add({t}, x0)",
    "movement": "{t}a = Transpose<perm = [0, 2, 1, 3]>({x})  {t}b = Reshape({t}a, flat)"
    "  {t}c = Reshape({t}b, whole)  {y} = Tanh({t}c)",
    "lookups": "{t} = Gather<axis = 2>({x}, picks)  {y} = Sigmoid({t})",
    "branches": "{y} = If(flag) <then_branch = a () => ({t}a) {{ {t}a = Tanh({x}) }},"
    " else_branch = b () => ({t}b) {{ {t}b = Neg({x}) }}>",
}


def parse(graph: str, weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model


def chain(link: str, nodes: int) -> onnx.ModelProto:
    count = nodes // link.count("({")
    weights = {"flat": np.array([-1, 2]), "whole": np.array([1, 8, 8, 8])}
    for letter, shape in (("w", (8, 8, 3, 3)), ("b", (8, 1, 1))):
        for i in range(count if f"{{{letter}}}" in link else 0):
            weights[f"{letter}{i}"] = RANDOM.random(shape, np.float32)
    body = " ".join(
        link.format(x=f"x{i}", y=f"x{i + 1}", t=f"t{i}", w=f"w{i}", b=f"b{i}") for i in range(count)
    )
    inputs = "float[1, 8, 8, 8] x0, int64[8] picks, bool flag"
    return parse(f"chain ({inputs}) => (x{count}) {{ {body} }}", weights)


def heavy(link: str, size: tuple[int, ...], shape: tuple[int, ...]) -> onnx.ModelProto:
    count = 2**30 // (4 * int(np.prod(shape)))
    weights = {f"w{i}": RANDOM.random(shape, np.float32) for i in range(count)}
    body = " ".join(link.format(x=f"x{i}", y=f"x{i + 1}", w=f"w{i}") for i in range(count))
    graph = f"heavy (float{list(size)} x0) => (x{count}) {{ {body} }}"
    return parse(graph, weights | {"scale": np.array(0.3, np.float32)})


GEMM = "{y}a = Gemm<transB = 1>({x}, {w})  {y} = Mul({y}a, scale)"
CONV = "{y}a = Conv<pads = [1, 1, 1, 1]>({x}, {w})  {y} = Mul({y}a, scale)"
HEAVY: dict[str, Callable[[], onnx.ModelProto]] = {
    "16 matrices": lambda: heavy(GEMM, (1, 4096), (4096, 4096)),
    "1 matrix": lambda: heavy(GEMM, (1, 16384), (16384, 16384)),
    "28 convolutions": lambda: heavy(CONV, (1, 1024, 14, 14), (1024, 1024, 3, 3)),
}


def build(nncc: str, model: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [nncc, "build", str(model), "-q", "-o", folder, "--cache-dir", f"{folder}/cache"]
        # A child's peak starts at that of its parent, so a small one comes between.
        timed = ["/usr/bin/time", "--format=%M", *command]
        start = time.perf_counter()
        result = subprocess.run(timed, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(result.stderr)
    return f"{seconds:6.1f} s {int(result.stderr.split()[-1]) * 1024 / 1e6:6.0f} MB"


def main(nncc: str, names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for name in names or [*CHAINS, *HEAVY]:
            results = []
            if name in HEAVY:
                onnx.save(HEAVY[name](), path)
                size = f"{path.stat().st_size / 1e6:.0f} MB of weights"
                results.append(f"{size}: {build(nncc, path)}")
            for nodes in NODE_COUNTS if name in CHAINS else ():
                onnx.save(chain(CHAINS[name], nodes), path)
                results.append(f"{nodes} nodes: {build(nncc, path)}")
            print(f"{name:16}", "    ".join(results), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
