"""Keyword arguments as the command line's flags."""

import difflib
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

PathLike = str | os.PathLike[str]
# A number, or a range such as "1..512".
Size = int | str


class Flags(TypedDict, total=False):
    """What every function takes. docs/commands.md describes the flags of the same names."""

    target: str
    mcpu: str | Sequence[str]
    mtriple: str | Sequence[str]
    mattr: str | Sequence[str]
    optimize: Literal["speed", "size"]
    weights: Literal["embedded", "external"]
    weight_type: Literal["float32", "float16", "int8", "int4"]
    precision: Literal["float32", "float16", "int8"]
    # Each sample is an array, or a sequence or a mapping of them.
    calibration: PathLike | Iterable[Any]
    max_error: float
    threads: int
    shape: Sequence[Size] | Mapping[str, Sequence[Size]]
    dim: Mapping[str, Size]
    limit: Mapping[str, Size]
    state: Mapping[str, str]
    inputs: str | Sequence[str]
    outputs: str | Sequence[str]
    bind: Mapping[str, Any]
    image: str | Mapping[str, str]
    # "1280x720", or (1280, 720).
    frame: str | Sequence[Size]
    fit: Literal["stretch", "crop", "letterbox"]
    fill: int
    rotate: Literal[0, 90, 180, 270]
    yuv: Literal["bt601", "bt601-full", "bt709", "bt709-full"]
    bgr: bool
    mean: float | Sequence[float]
    std: float | Sequence[float]
    signature: str
    trust: bool
    tuning_log: PathLike | Sequence[PathLike]
    no_tuning_log: bool
    require_tuned: bool
    cache_dir: PathLike
    cache_size: str
    jobs: int


RENAMED = {"inputs": "input", "outputs": "output"}
JOINED_BY_X = {"shape", "frame"}
JOINED_BY_COMMAS = {"mcpu", "mtriple", "mattr", "mean", "std"}


def _items(value: Any) -> list[Any]:
    is_one = isinstance(value, str | os.PathLike) or not hasattr(value, "__iter__")
    return [value] if is_one else list(value)


def _text(keyword: str, value: Any, folder: Path) -> str:
    if keyword in JOINED_BY_X and not isinstance(value, str):
        return "x".join(map(str, value))
    if keyword == "bind" and not isinstance(value, str | os.PathLike):
        import numpy as np

        if isinstance(value, bool | int | float):
            return str(value).lower()
        file = folder / f"bound{len(list(folder.iterdir()))}.npy"
        np.save(file, np.asarray(value))
        return str(file)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _values(keyword: str, value: Any, folder: Path) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={_text(keyword, each, folder)}" for name, each in value.items()]
    if keyword in JOINED_BY_X:
        return [_text(keyword, value, folder)]
    texts = [_text(keyword, each, folder) for each in _items(value)]
    return [",".join(texts)] if keyword in JOINED_BY_COMMAS else texts


def to_arguments(keywords: Mapping[str, Any], folder: Path) -> Iterator[str]:
    """None and False leave a flag out. Arrays are saved into `folder`."""
    for keyword, value in keywords.items():
        flag = "--" + RENAMED.get(keyword, keyword).replace("_", "-")
        if value is True:
            yield flag
        elif value is not None and value is not False:
            for text in _values(keyword, value, folder):
                # After '=', a value may start with a dash, but may not end in another '='.
                yield from [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def check(function: Callable[..., object], flags: Mapping[str, object]) -> None:
    for keyword in flags.keys() - Flags.__annotations__.keys():
        message = f"{function.__name__}() got an unexpected keyword argument {keyword!r}"
        known = {*Flags.__annotations__, *inspect.signature(function).parameters}
        if nearest := difflib.get_close_matches(keyword, known, 2):
            message += f". Did you mean {' or '.join(map(repr, nearest))}?"
        raise TypeError(message)
