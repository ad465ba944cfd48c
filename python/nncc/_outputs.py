"""The results of a model with several outputs."""

from collections.abc import Iterable
from typing import Any, SupportsIndex


class Outputs(tuple[Any, ...]):
    """A tuple that can also be indexed by the name of an output."""

    names: tuple[str, ...]

    def __new__(cls, values: Iterable[Any] = (), names: tuple[str, ...] = ()) -> "Outputs":
        outputs = super().__new__(cls, values)
        outputs.names = names
        return outputs

    def __getitem__(self, key: SupportsIndex | slice | str) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"there is no output {key!r}, but {list(self.names)}")
        return super().__getitem__(self.names.index(key))
