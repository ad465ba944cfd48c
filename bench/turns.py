"""What the benchmarks share: ONNX Runtime as the reference, and timing in turns."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

SECONDS_PER_TURN = 0.1
SECONDS_FOR_POOLS_TO_SLEEP = 0.05


def open_session(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return onnxruntime.InferenceSession(model, options)


def error_of(got: Any, expected: Any) -> float:
    """The largest difference, as a share of the largest magnitude."""
    if got.shape != expected.shape:
        return float("inf")
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def _turn(run: Callable[[], object]) -> float:
    time.sleep(SECONDS_FOR_POOLS_TO_SLEEP)
    times: list[float] = []
    while sum(times) < SECONDS_PER_TURN:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(
    first: Callable[[], object], second: Callable[[], object], rounds: int = 9
) -> tuple[float, float, float]:
    """The best time of each in milliseconds, and the median ratio of the first to the second."""
    first()
    second()
    pairs = [(_turn(first), _turn(second)) for _ in range(rounds)]
    best_first, best_second = (min(times) * 1e3 for times in zip(*pairs, strict=True))
    return best_first, best_second, statistics.median(a / b for a, b in pairs)
