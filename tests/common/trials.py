"""One build of an ONNX graph for some CPU, against ONNX Runtime on several feeds."""

import os
import shlex
import subprocess
from dataclasses import dataclass, field

import numpy as np
import onnx

from harness import PROGRAM, onnx_runtime
from system_programs import need_those_in

RUNS = PROGRAM.parent / "tests" / "nncc_runs"
CPUS = ["x86-64-v2", "x86-64-v3", "x86-64-v4", "cortex-a72", "cortex-a76"]
# As a share of the largest magnitude on the way to a result.
TOLERANCE = 2e-5


def cpu_of(seed):
    return CPUS[seed % len(CPUS)]


def names_read_by(node):
    """With those that its subgraphs read."""
    inner = [inner for attribute in node.attribute for inner in attribute.g.node]
    return {*node.input}.union(*map(names_read_by, inner))


def model_of(graph):
    opsets = [onnx.helper.make_opsetid("", 20)]
    return onnx.helper.make_model(graph, ir_version=9, opset_imports=opsets)


@dataclass
class Trial:
    graph: onnx.GraphProto
    # State is fed like any other input.
    feeds: list
    flags: list = field(default_factory=list)
    # For each input that takes pixels: what makes the floats that the graph declares.
    images: dict = field(default_factory=dict)

    def run(self, cpu, folder, cache):
        """The outputs for each feed. `folder` keeps all that it takes to repeat this."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model_of(self.graph), folder / "model.onnx")
        command = [RUNS, "model.onnx", f"-mcpu={cpu}", *self.flags, "--cache-dir", cache, "-j1"]
        command += ["--device=qemu"] if cpu.startswith("cortex") else []
        need_those_in(command)
        for number, feed in enumerate(self.feeds):
            np.savez(folder / f"{number}.npz", **feed)
            command += ["--feed", f"{number}.npz"]
        (folder / "command").write_text(shlex.join(map(str, command)) + "\n")
        result = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "NNCC_STRICT": "1"},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, f"status {result.returncode}: {result.stderr}"
        return [dict(np.load(folder / f"{number}.out.npz")) for number in range(len(self.feeds))]

    def check(self, cpu, folder, cache):
        results = self.run(cpu, folder, cache)
        reference = Reference(self.graph, results[0])
        for feed, got in zip(self.feeds, results, strict=True):
            floats = {name: convert(feed[name]) for name, convert in self.images.items()}
            reference.check(feed | floats, got)


class Reference:
    """The graph with all its tensors as outputs.

    Where it gives out what a QuantizeLinear has rounded, that becomes an input. So the two sides
    may round a near tie differently, and still compute all that follows from the same integers.
    """

    def __init__(self, graph, example):
        self.graph = graph
        self.constants = {w.name: onnx.numpy_helper.to_array(w) for w in graph.initializer}
        self.roundings = {
            node.output[0]: node.input
            for node in graph.node
            if node.op_type == "QuantizeLinear" and node.output[0] in example
        }
        nodes = [node for node in graph.node if node.output[0] not in self.roundings]
        self.names = [name for node in nodes for name in node.output]
        inputs = list(graph.input)
        for name in self.roundings:
            element = onnx.helper.np_dtype_to_tensor_dtype(example[name].dtype)
            inputs.append(onnx.helper.make_tensor_value_info(name, element, None))
        outputs = list(map(onnx.helper.make_empty_tensor_value_info, self.names))
        self.session = onnx_runtime(
            model_of(onnx.helper.make_graph(nodes, "all", inputs, outputs, graph.initializer))
        )

    def check(self, feed, got):
        label = {name: value.shape for name, value in feed.items()}
        feed = feed | {name: got[name] for name in self.roundings}
        values = feed | dict(zip(self.names, self.session.run(None, feed), strict=True))
        largest = self.largest_on_the_way(values)
        for output in self.graph.output:
            expected, error = values[output.name], TOLERANCE * largest[output.name]
            if output.name in self.roundings:
                source, *encoding = self.roundings[output.name]
                scale, zero = (self.constants[name] for name in encoding)
                limits = np.iinfo(zero.dtype)
                expected = np.clip(
                    values[source].astype("d") / scale + zero, limits.min, limits.max
                )
                error = 0.5 + error / scale
            else:
                assert got[output.name].dtype == expected.dtype, f"the type of {output.name}"
            message = f"{output.name} for {label}"
            assert got[output.name].shape == expected.shape, f"the shape of {message}"
            np.testing.assert_allclose(got[output.name], expected, 0, error, False, message, False)

    def largest_on_the_way(self, values):
        """Rounding errors follow these, and not a result that is small by cancellation."""

        def own(name):
            value = values[name]
            is_float = value.dtype == np.float32
            return np.abs(value[np.isfinite(value)]).max(initial=0) if is_float else 0

        largest = {name: own(name) for name in values}
        for node in self.graph.node:
            inherited = max(largest.get(name, 0) for name in names_read_by(node))
            for name in node.output:
                largest[name] = max(largest[name], inherited, 0.5)
        return largest
