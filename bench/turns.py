"""Times functions in turns, so that a machine's drift cancels, and compares their results."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

SECONDS_PER_TURN = 0.1
SECONDS_FOR_POOLS_TO_SLEEP = 0.05


def error_of(got: Any, expected: Any) -> float:
    """The largest difference, as a share of the largest magnitude."""
    if got.size != expected.size or not np.isfinite(got).all():
        return float("inf")
    difference = got.astype(float).ravel() - expected.astype(float).ravel()
    return float(np.abs(difference).max() / max(np.abs(expected.astype(float)).max(), 1e-30))


def _turn(run: Callable[[], object]) -> float:
    time.sleep(SECONDS_FOR_POOLS_TO_SLEEP)
    times: list[float] = []
    while sum(times) < SECONDS_PER_TURN:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def take_turns(runs: Mapping[str, Callable[[], object]], rounds: int = 9) -> dict[str, list[float]]:
    """The milliseconds of each in each round."""
    for run in runs.values():
        run()
    turns = [{name: _turn(run) for name, run in runs.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in runs}


def ratio(times: list[float], others: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(times, others, strict=True))
