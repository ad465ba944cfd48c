"""A compiled model as a callable."""

import ctypes
import math
import operator
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _frames
from ._interface import Context, Shape, SharedLibrary, Tensor
from ._outputs import Outputs
from ._results import Library
from ._state import State

Array = NDArray[Any]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# DLPack's DLDeviceType. The CPU can read memory that CUDA or ROCm has pinned.
HOST_DEVICES = {1, 3, 11}
DEVICE_NAMES = {2: "cuda", 4: "opencl", 7: "vulkan", 8: "metal", 10: "rocm", 13: "cuda"}


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    """Where sizes are chosen at run time, `shape` has the largest."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    least_shape: tuple[int, ...]

    def __str__(self) -> str:
        ranges = zip(self.least_shape, self.shape, strict=True)
        sizes = (str(most) if least == most else f"{least}..{most}" for least, most in ranges)
        return f"{self.dtype.name}[{', '.join(sizes)}]"


def _describe(ports: Sequence[dict[str, Any]]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(
            name=port["name"],
            dtype=np.dtype(port["dtype"]),
            shape=tuple(port["shape"]),
            least_shape=tuple(port.get("least_shape", port["shape"])),
        )
        for port in ports
    )


def _off_the_cpu(role: str, port: TensorInfo, device: object) -> ValueError:
    return ValueError(f"{role} {port.name!r} is on {device}, and must be {port} on the CPU")


def _view(value: Any, role: str, port: TensorInfo) -> Array:
    """The same memory as a NumPy array."""
    torch = sys.modules.get("torch")
    array: Array
    # This is several times quicker than PyTorch's DLPack, and takes tensors that need gradients.
    if torch and isinstance(value, torch.Tensor):
        if not value.is_cpu:
            raise _off_the_cpu(role, port, value.device)
        if value.dtype is torch.bfloat16:
            array = value.detach().view(torch.uint16).numpy().view(BFLOAT16)
        else:
            array = (value.detach() if value.requires_grad else value).numpy()
    elif isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        device = int(value.__dlpack_device__()[0])
        if device not in HOST_DEVICES:
            raise _off_the_cpu(role, port, DEVICE_NAMES.get(device, f"DLPack's device {device}"))
        array = np.from_dlpack(value)
    elif isinstance(value, int | float) and role == "input" and not port.shape:
        fits = np.can_cast(np.min_scalar_type(value), port.dtype, "same_kind")
        array = np.asarray(value, port.dtype if fits else None)
    else:
        raise TypeError(
            f"{role} {port.name!r} is a {type(value).__name__}, and must be a NumPy array or "
            f"a DLPack tensor of {port}"
        )
    return array


def _is_within(shape: tuple[int, ...], port: TensorInfo) -> bool:
    return (
        len(shape) == len(port.shape)
        and all(map(operator.le, port.least_shape, shape))
        and all(map(operator.le, shape, port.shape))
    )


def _checked(value: Any, role: str, port: TensorInfo) -> Array:
    array = value if type(value) is np.ndarray else _view(value, role, port)
    if array.dtype != port.dtype:
        raise TypeError(f"{role} {port.name!r} has type {array.dtype}, and must be {port}")
    if array.shape != port.shape and not _is_within(array.shape, port):
        raise ValueError(f"{role} {port.name!r} has shape {list(array.shape)}, and must be {port}")
    return array


def _address(array: Any) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):
        # Slower, but it takes arrays that are read-only, empty or of bfloat16.
        return int(array.ctypes.data)


def _set_shapes(tensors: list[Tensor], shapes: list[Shape]) -> None:
    for tensor, shape in zip(tensors, shapes, strict=True):
        tensor.shape[: len(shape)] = shape


def _run_into(context: Context, outputs: list[Array]) -> None:
    for i, tensor in enumerate(context.outputs):
        tensor.data = _address(outputs[i])
    context.run()


def _filled_part(array: Array, tensor: Tensor) -> Array:
    shape = tuple(tensor.shape[: tensor.rank])
    return array if array.shape == shape else array.reshape(-1)[: math.prod(shape)].reshape(shape)


def _to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _conversion_to_kind_of(value: Any) -> Callable[[Array], Any] | None:
    torch = sys.modules.get("torch")
    return _to_torch if torch and isinstance(value, torch.Tensor) else None


class Model:
    """What `compile` returns. Any number of threads may call it at once.

    A model with state has one, and calls of it take turns.
    """

    def __init__(self, built: Library, threads: int, seed: int) -> None:
        self.manifest = built.manifest
        self.inputs = _describe(built.manifest["inputs"])
        self.outputs = _describe(built.manifest["outputs"])
        self._output_types = [port.dtype for port in self.outputs]
        self._output_names = tuple(port.name for port in self.outputs)
        self._library = SharedLibrary(built.library, built.weights)
        self._threads, self._seed = threads, seed
        self._is_open = any(port.least_shape != port.shape for port in self.inputs + self.outputs)
        self._turns = threading.Lock() if built.manifest["states"] else None
        self._idle = [self._new_context()]
        states = _describe(built.manifest["states"])
        self.state = State(self._idle[0], states, self._turns or threading.Lock())

    def __repr__(self) -> str:
        inputs = ", ".join(f"{port.name}: {port}" for port in self.inputs)
        return f"<nncc.Model ({inputs}) -> {', '.join(map(str, self.outputs))}>"

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Returns the only output, or a tuple that can also be indexed by name.

        They are PyTorch's tensors if the first input is.
        """
        if named or len(inputs) != len(self.inputs):
            inputs = self._in_order(inputs, named)
        outputs = self._run(inputs, None)
        if inputs and (convert := _conversion_to_kind_of(inputs[0])):
            outputs = list(map(convert, outputs))
        return outputs[0] if len(outputs) == 1 else Outputs(outputs, self._output_names)

    def run(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Array]:
        """Writes into the caller's `outputs`, and allocates no array.

        An output may be larger than its result, which then is a view of its start.
        """
        if len(outputs) != len(self.outputs):
            raise TypeError(f"the model has {len(self.outputs)} outputs, and not {len(outputs)}")
        arrays = []
        for value, port in zip(outputs, self.outputs, strict=True):
            arrays.append(array := _checked(value, "output", port))
            if not array.flags.carray:
                raise ValueError(f"output {port.name!r} must be writable, aligned and in C order")
        if len(inputs) != len(self.inputs):
            inputs = self._in_order(inputs, {})
        return self._run(inputs, arrays)

    def reset(self) -> None:
        """Puts the state back to its start."""
        if self._turns:
            with self._turns:
                self._idle[0].reset()

    def points_to_frame(
        self, points: ArrayLike, frame: tuple[int, int] | None = None, input: str | None = None
    ) -> NDArray[np.float32]:
        """Maps x and y from the model's picture to a frame, whose width and height are `frame`."""
        ports = self.manifest["inputs"]
        return _frames.to_frame(self._library.points_to_frame, points, 2, ports, input, frame)

    def boxes_to_frame(
        self, boxes: ArrayLike, frame: tuple[int, int] | None = None, input: str | None = None
    ) -> NDArray[np.float32]:
        """The same for left, top, right and bottom, which are cut off at the frame's edges."""
        ports = self.manifest["inputs"]
        return _frames.to_frame(self._library.boxes_to_frame, boxes, 4, ports, input, frame)

    def _new_context(self) -> Context:
        return Context(self._library, self._threads, self._seed, self.inputs, self.outputs)

    def _in_order(self, given: Sequence[Any], named: dict[str, Any]) -> tuple[Any, ...]:
        """A frame in one matrix becomes its planes."""
        ports = self.manifest["inputs"]
        values, by_position, by_name = list[Any](), list(given), dict(named)
        while len(values) < len(ports) and (by_position or ports[len(values)]["name"] in by_name):
            port = ports[len(values)]
            value = by_position.pop(0) if by_position else by_name.pop(port["name"])
            is_whole = _frames.is_whole_frame(value, port)
            values += _frames.split_frame(value, port) if is_whole else [value]
        if len(values) != len(ports) or by_position or by_name:
            raise TypeError(
                f"the model's inputs are {[port.name for port in self.inputs]}, but it got "
                f"{len(given)} by position and {list(named)} by name"
            )
        return tuple(values)

    def _run(self, inputs: Sequence[Any], outputs: list[Array] | None) -> list[Array]:
        if self._turns:
            with self._turns:
                return self._run_in(self._idle[0], inputs, outputs)
        try:
            context = self._idle.pop()
        except IndexError:
            context = self._new_context()
        try:
            return self._run_in(context, inputs, outputs)
        finally:
            self._idle.append(context)

    def _run_in(
        self, context: Context, inputs: Sequence[Any], outputs: list[Array] | None
    ) -> list[Array]:
        alive, shapes = [], []
        for value, port, tensor in zip(inputs, self.inputs, context.inputs, strict=True):
            array = _checked(value, "input", port)
            flags = array.flags
            alive.append(array if flags.c_contiguous and flags.aligned else array.copy())
            shapes.append(array.shape)
            tensor.data = _address(alive[-1])
        if self._is_open:
            return self._run_open(context, shapes, outputs)
        if outputs is None:
            outputs = [np.empty(port.shape, port.dtype) for port in self.outputs]
        _run_into(context, outputs)
        return outputs

    def _run_open(
        self, context: Context, shapes: list[Shape], outputs: list[Array] | None
    ) -> list[Array]:
        """Describing the tensors takes as long as a small model, so equal calls do it once."""
        known, context.known_shapes = context.known_shapes, None
        if outputs is None and known and known[0] == shapes:
            rooms = known[1]
        else:
            _set_shapes(context.inputs, shapes)
            if outputs is not None:
                _set_shapes(context.outputs, [array.shape for array in outputs])
                _run_into(context, outputs)
                return list(map(_filled_part, outputs, context.outputs))
            context.set_output_shapes()
            rooms = [tuple(tensor.shape[: tensor.rank]) for tensor in context.outputs]
        outputs = list(map(np.empty, rooms, self._output_types))
        _run_into(context, outputs)
        results = list(map(_filled_part, outputs, context.outputs))
        # A state, or a size that the data decide, changes what the next call needs.
        if not self._turns and all(map(operator.is_, results, outputs)):
            context.known_shapes = shapes, rooms
        return results
