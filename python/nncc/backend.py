"""nncc as a standard `onnx.backend`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from . import _api
from ._model import Model
from ._program import Error

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _inputs_behind(graph: onnx.GraphProto, name: str) -> set[str]:
    """Of a tensor or a node."""
    producers = {name: node for node in graph.node for name in (node.name, *node.output) if name}
    found, open_names = {name}, [name]
    while open_names:
        if node := producers.get(open_names.pop()):
            open_names += set(node.input) - found
            found.update(node.input)
    return found


class Representation(base.BackendRep):
    """Compiles when it is first run, and again for other shapes.

    An input that decides a shape is compiled in, so another value of it compiles again too.
    """

    def __init__(self, model: onnx.ModelProto, flags: Mapping[str, Any]) -> None:
        weights = {tensor.name for tensor in model.graph.initializer}
        self._model = model
        self._flags = flags
        self._names = [value.name for value in model.graph.input if value.name not in weights]
        self._bound: set[str] = set()
        self._compiled: dict[object, Model] = {}

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(self._names):
                raise TypeError(f"the model's inputs are {self._names}, but it got {len(values)}")
            inputs = dict(zip(self._names, values, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        if missing := [name for name in self._names if name not in arrays]:
            raise TypeError(f"there is no data for the inputs {missing}")
        model = self._compile_for(arrays)
        room = [np.empty(port.shape, port.dtype) for port in model.outputs]
        outputs = model.run([arrays[port.name] for port in model.inputs], room)
        names = [port.name for port in model.outputs]
        return base.namedtupledict("Outputs", names)(*outputs)

    def _compile_for(self, arrays: Mapping[str, Any]) -> Model:
        # A weight that is listed as an input may be given another value.
        self._bound |= arrays.keys() - set(self._names)
        key = tuple(
            (name, array.shape, array.tobytes() if name in self._bound else None)
            for name, array in sorted(arrays.items())
        )
        if key not in self._compiled:
            free = arrays.keys() - self._bound
            flags = {
                **self._flags,
                "shape": {name: arrays[name].shape for name in free},
                "bind": {name: arrays[name] for name in arrays.keys() & self._bound},
            }
            try:
                self._compiled[key] = _api.compile(self._model, **flags)
            except Error as error:
                needed = re.search(r"--(?:bind|limit) '?([^=]+)=", f"{error.message} {error.hint}")
                deciding = free & _inputs_behind(self._model.graph, needed[1]) if needed else None
                if not deciding:
                    raise
                self._bound |= deciding
                return self._compile_for(arrays)
        return self._compiled[key]


class Backend(base.Backend):
    """Keyword arguments are those of `nncc.compile`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0].upper() == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device) and not _api.inspect(model)["unsupported"]

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Representation:
        if not cls.supports_device(device):
            raise ValueError(f"nncc runs on the CPU, and not on {device}")
        return Representation(model, kwargs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        helper = onnx.helper
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = [
            helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        ]
        if node.domain not in ("", "ai.onnx"):
            opsets.append(helper.make_opsetid(node.domain, 1))
        graph = helper.make_graph([node], "node", declared, results)
        return cls.prepare(helper.make_model(graph, opset_imports=opsets), device, **kwargs).run(
            arrays
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
