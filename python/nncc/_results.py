"""What build and tune return."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Library:
    """What `build` has written. `manifest` is the content of NAME.json."""

    library: Path
    header: Path
    weights: tuple[Path, ...]
    manifest: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class TunedModel:
    """The time of one run, on one CPU."""

    model: str
    cpu: str
    threads: int
    estimated: bool
    seconds_before: float
    seconds_after: float


@dataclass(frozen=True, kw_only=True)
class Tuning:
    log: Path
    trials: int
    failures: int
    models: tuple[TunedModel, ...]
