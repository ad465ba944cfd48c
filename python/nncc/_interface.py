"""The generated C interface, as ctypes sees it. ctypes releases the GIL during each call."""

import ctypes
import mmap
import weakref
from collections.abc import Sequence
from ctypes import c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ._program import Error

MAX_RANK = 16
# NNCC_BOOL is 1, and the others follow.
DTYPE_NAMES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
)
DTYPE_CODES = {name: code for code, name in enumerate(DTYPE_NAMES.split(), 1)}

Shape = tuple[int, ...]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("row_bytes", c_uint64),
        ("capacity", c_uint64),
        ("reserved", c_int64 * 2),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("threads", c_int32),
        ("spin_microseconds", c_int32),
        ("workspace", c_void_p),
        ("parallel_for", c_void_p),
        ("pool", c_void_p),
        ("weights", c_void_p),
        ("weights_bytes", c_size_t),
        ("skip_weights_checksum", c_int32),
        ("seed", c_uint64),
    )


class SharedLibrary:
    """A library that was built with the name `net`. Its files may be removed once it is loaded."""

    def __init__(self, file: Path, weights: Sequence[Path]) -> None:
        try:
            code = ctypes.CDLL(str(file))
        except OSError as error:
            raise Error(
                f"the compiled model cannot be loaded here: {error}",
                "nncc.build, if it is for another machine; or a TMPDIR that allows programs",
            ) from None
        unload = weakref.finalize(self, ctypes.CDLL(None).dlclose, c_void_p(code._handle))
        unload.atexit = False
        self.create, self.destroy = code.net_create, code.net_destroy
        self.run, self.error = code.net_run_tensors, code.net_error
        self.output_shapes, self.reset = code.net_output_shapes, code.net_reset
        self.read_state, self.write_state = code.net_read_state, code.net_write_state
        self.cut_state, self.reorder_state = code.net_cut_state, code.net_reorder_state
        self.points_to_frame = code.net_points_to_frame
        self.boxes_to_frame = code.net_boxes_to_frame
        self.status_string = code.net_status_string
        self.destroy.restype = self.reset.restype = None
        self.error.restype = self.status_string.restype = c_char_p
        self.weights = None
        for path in weights:
            with path.open("rb") as opened:
                mapping = mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ)
            self.weights = np.frombuffer(mapping, np.uint8)


def tensors_like(ports: Sequence[Any]) -> "ctypes.Array[Tensor]":
    tensors = (Tensor * len(ports))()
    for tensor, port in zip(tensors, ports, strict=True):
        tensor.dtype, tensor.rank = DTYPE_CODES[port.dtype.name], len(port.shape)
        tensor.shape[: tensor.rank] = port.shape
    return tensors


def _destroy(library: SharedLibrary, handle: c_void_p) -> None:
    """Takes the library, so that this stays loaded until its last context is gone."""
    library.destroy(handle)


class Context:
    """Serves one call at a time. `inputs` and `outputs` lack only their data and open sizes."""

    def __init__(
        self,
        library: SharedLibrary,
        threads: int,
        seed: int,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        options, handle = Options(ctypes.sizeof(Options), threads, -1, seed=seed), c_void_p()
        if library.weights is not None:
            options.weights, options.weights_bytes = (
                library.weights.ctypes.data,
                library.weights.size,
            )
            # The file has only just been written, and calls that overlap each make a context.
            options.skip_weights_checksum = 1
        if status := library.create(ctypes.byref(options), ctypes.byref(handle)):
            raise Error(library.status_string(status).decode())
        # A daemon thread may still be in a call when the interpreter exits.
        weakref.finalize(self, _destroy, library, handle).atexit = False
        given, results = tensors_like(inputs), tensors_like(outputs)
        self.inputs, self.outputs = list(given), list(results)
        # The shapes that `inputs` and `outputs` hold, if those of `outputs` follow from the others.
        self.known_shapes: tuple[list[Shape], list[Shape]] | None = None
        self._library = library
        self._arguments = (handle, given, c_size_t(len(given)), results, c_size_t(len(results)))

    def run(self) -> None:
        if self._library.run(*self._arguments):
            raise self._error()

    def set_output_shapes(self) -> None:
        if self._library.output_shapes(*self._arguments):
            raise self._error()

    def reset(self) -> None:
        self._library.reset(self._arguments[0])

    def read_state(self, index: int, tensor: Tensor) -> None:
        self._call(self._library.read_state, index, ctypes.byref(tensor))

    def write_state(self, index: int, tensor: Tensor) -> None:
        self._call(self._library.write_state, index, ctypes.byref(tensor))

    def cut_state(self, index: int, axis: int, size: int) -> None:
        self._call(self._library.cut_state, index, axis, c_int64(size))

    def reorder_state(self, index: int, axis: int, order: Sequence[int]) -> None:
        entries = (c_int64 * len(order))(*order)
        self._call(self._library.reorder_state, index, axis, entries, c_size_t(len(order)))

    def _call(self, function: Any, *arguments: Any) -> None:
        if function(self._arguments[0], *arguments):
            raise self._error()

    def _error(self) -> Error:
        return Error(self._library.error(self._arguments[0]).decode(errors="replace"))
