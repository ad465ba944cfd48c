"""What a compiled model keeps between its calls."""

import fnmatch
import operator
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._interface import MAX_RANK, Context, Tensor, tensors_like

RANDOM_STATE = "nncc.random"


class State(Mapping[str, NDArray[Any]]):
    """Copies of the states, by the names of their inputs. Assigning to a name writes that one."""

    def __init__(self, context: Context, ports: Sequence[Any], turns: threading.Lock) -> None:
        self._context, self._turns = context, turns
        self._ports = {port.name: (index, port) for index, port in enumerate(ports)}

    def __iter__(self) -> Iterator[str]:
        return iter(self._ports)

    def __len__(self) -> int:
        return len(self._ports)

    def __contains__(self, name: object) -> bool:
        return name in self._ports

    def __getitem__(self, name: str) -> NDArray[Any]:
        index, port = self._ports[name]
        with self._turns:
            tensor = self._describe(index)
            array = np.empty(tensor.shape[: tensor.rank], port.dtype)
            tensor.data = array.ctypes.data
            self._context.read_state(index, tensor)
        return array

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        index, port = self._ports[name]
        array = np.asarray(value, order="C")
        if array.dtype != port.dtype or array.ndim > MAX_RANK:
            raise TypeError(f"state {name!r} is {port}, and not {array.dtype}{list(array.shape)}")
        tensor = tensors_like([array])[0]
        tensor.data = array.ctypes.data
        with self._turns:
            self._context.write_state(index, tensor)

    def update(self, saved: Mapping[str, ArrayLike]) -> None:
        """Writes back what `dict(model.state)` has given."""
        for name, value in saved.items():
            self[name] = value

    def cut(self, size: int, *, axis: int, names: str = "*") -> None:
        """Keeps the first `size` entries of `axis`, in the states whose names match."""
        with self._turns:
            for index, own_axis in self._select(names, axis, size, size):
                self._context.cut_state(index, own_axis, size)

    def reorder(self, order: Iterable[int], *, axis: int = 0, names: str = "*") -> None:
        """Makes each state whose name matches `state.take(order, axis)`."""
        entries = list(map(operator.index, order))
        with self._turns:
            chosen = self._select(names, axis, max(entries, default=-1) + 1, len(entries))
            for index, own_axis in chosen:
                self._context.reorder_state(index, own_axis, entries)

    def _describe(self, index: int) -> Tensor:
        self._context.read_state(index, tensor := Tensor())
        return tensor

    def _select(self, names: str, axis: int, needed: int, left: int) -> list[tuple[int, int]]:
        """Checks them all before any is changed. Each has `needed` entries, and may have `left`."""
        chosen = []
        for name, (index, port) in self._ports.items():
            if name == RANDOM_STATE or not fnmatch.fnmatchcase(name, names.replace("[", "[[]")):
                continue
            tensor = self._describe(index)
            shape = tensor.shape[: tensor.rank]
            if not (
                -tensor.rank <= axis < tensor.rank
                and needed <= shape[axis]
                and port.least_shape[axis] <= left <= max(port.shape[axis], shape[axis])
            ):
                raise ValueError(
                    f"state {name!r} is {port} and now has shape {shape}, so it cannot take "
                    f"{left} from its first {needed} entries on axis {axis}"
                )
            chosen.append((index, axis % tensor.rank))
        if not chosen:
            raise KeyError(f"no state matches {names!r}: they are {list(self._ports)}")
        return chosen
