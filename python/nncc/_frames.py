"""Camera frames as Python programs hold them."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Of each format that has several planes: the bytes of a column, for the planes after the first.
CHROMA_BYTES = {"nv12": [2], "nv21": [2], "i420": [1, 1], "yuv420": [1, 1]}


def is_whole_frame(value: Any, port: Mapping[str, Any]) -> bool:
    return port.get("pixel_format") in CHROMA_BYTES and getattr(value, "ndim", None) == 2


def split_frame(value: Any, port: Mapping[str, Any]) -> list[NDArray[Any]]:
    """The planes of a matrix that holds them in turn, as OpenCV and Picamera2 have it."""
    matrix = np.asarray(value)
    rows, width = matrix.shape
    if rows % 3 or width % 2:
        raise ValueError(
            f"input {port['name']!r} has shape {[rows, width]}, and a whole {port['pixel_format']} "
            "frame has an even width, and half as many rows again as its height"
        )
    height, sizes = rows // 3 * 2, CHROMA_BYTES[port["pixel_format"]]
    chroma = matrix[height:].reshape(len(sizes), 1, height // 2, width // 2, sizes[0])
    return [matrix[None, :height, :, None], *chroma]


def to_frame(
    function: Any,
    values: ArrayLike,
    size: int,
    ports: Sequence[Mapping[str, Any]],
    name: str | None,
    frame: tuple[int, int] | None,
) -> NDArray[np.float32]:
    """Has one of the library's functions map a copy of `values`, in groups of `size`."""
    images = [i for i, p in enumerate(ports) if "pixel_format" in p and name in (None, p["name"])]
    if not images:
        raise ValueError(f"the model has no image input{f' {name!r}' if name else ''}")
    port = ports[images[0]]
    most, least = (port.get(key, port["shape"])[2:0:-1] for key in ("shape", "least_shape"))
    if frame is None and least != most:
        raise ValueError("the size of the frame is a range, so give it as frame=(width, height)")
    mapped = np.array(values, np.float32, order="C")
    if mapped.size and mapped.shape[-1:] != (size,):
        raise ValueError(f"the last axis must have {size} coordinates, and not {mapped.shape[-1:]}")
    width, height = map(int, most if frame is None else frame)
    data, count = ctypes.c_void_p(mapped.ctypes.data), ctypes.c_size_t(mapped.size // size)
    if function(images[0], width, height, data, count):
        raise ValueError(f"input {port['name']!r} takes no frame of {width}x{height}")
    return mapped
