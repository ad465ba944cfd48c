"""Times one build for a range of sizes against builds for each size, and checks its results.

usage: ranges.py MODEL.onnx SHAPE SIZE...

SHAPE is that of every input, such as 1x3x8..256x8..256. A SIZE has a number for each range: 64x80.
"""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nncc
from engines import open_session
from turns import error_of, ratio, take_turns

TOLERANCE = 1e-3


def with_sizes(shape: str, sizes: str) -> list[int]:
    numbers = iter(sizes.split("x"))
    fixed = re.sub(r"\d+\.\.[\d:]+", lambda _: next(numbers), shape)
    return [int(size) for size in fixed.split("x")]


def data_for(port: nncc.TensorInfo, shape: list[int]) -> Any:
    """Integers are 0 or 1, which suits tokens and masks alike."""
    values = np.random.default_rng(0).standard_normal(shape)
    return (values if port.dtype.kind == "f" else values > -1).astype(port.dtype)


def main(path: Path, shape: str, all_sizes: list[str]) -> None:
    session = open_session(path, 1)
    names = [port.name for port in session.get_inputs()]

    def build(sizes: Any) -> nncc.Model:
        return nncc.compile(path, mcpu="native", threads=1, shape=dict.fromkeys(names, sizes))

    ranged = build(shape.split("x"))
    print("size         range ms  fixed ms  ratio    error")
    for sizes in all_sizes:
        actual = with_sizes(shape, sizes)
        feed = {port.name: data_for(port, actual) for port in ranged.inputs}
        got = ranged(**feed)
        error = error_of(got[0] if isinstance(got, tuple) else got, session.run(None, feed)[0])
        runs = {"range": partial(ranged, **feed), "fixed": partial(build(actual), **feed)}
        own, fixed = take_turns(runs, 21).values()
        times = f"{min(own):10.2f} {min(fixed):9.2f} {ratio(own, fixed):6.2f}"
        print(f"{sizes:10} {times} {error:8.1e}", flush=True)
        if not error <= TOLERANCE:
            sys.exit("the result is wrong")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
