"""Compiles trained networks into libraries for x86-64 and Arm. See docs/python.md."""

from typing import TYPE_CHECKING

from ._api import build, compile, inspect, tune
from ._flags import Flags
from ._outputs import Outputs
from ._program import Error, UsageError
from ._results import Library, TunedModel, Tuning

if TYPE_CHECKING:
    from ._model import Model, TensorInfo
else:

    def __getattr__(name: str) -> object:
        # These need NumPy, which the command starts faster without.
        if name in ("Model", "TensorInfo"):
            from . import _model

            return getattr(_model, name)
        if name == "__version__":
            from ._program import version

            return version()
        if name == "backend":
            from importlib import import_module

            return import_module("nncc.backend")
        raise AttributeError(f"module 'nncc' has no attribute {name!r}")


__version__: str
__all__ = [
    "Error",
    "Flags",
    "Library",
    "Model",
    "Outputs",
    "TensorInfo",
    "TunedModel",
    "Tuning",
    "UsageError",
    "build",
    "compile",
    "inspect",
    "tune",
]
