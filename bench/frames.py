"""Times the way from an NV12 frame to a model's letterboxed picture, beside OpenCV, on one thread.

usage: frames.py [FRAME:PICTURE ...], such as 1280x720:640x384

OpenCV's time is that of cvtColor, resize and copyMakeBorder, which end with bytes. nncc writes the
whole picture as floats, which in a network it does not have to.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import onnx.parser

import nncc

CASES = [
    "1280x720:640x384",
    "1280x720:640x640",
    "1280x720:416x416",
    "1920x1080:640x384",
    "640x480:640x480",
]
ROUNDS, RUNS = 9, 200


def letterbox(frame: Any, width: int, height: int, kept: list[Any]) -> Any:
    """`kept` holds the buffers, so that no call allocates."""
    kept[0] = picture = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, kept[0])
    scale = min(height / picture.shape[0], width / picture.shape[1])
    rows, columns = (round(size * scale) for size in picture.shape[:2])
    if scale != 1:
        kept[1] = picture = cv2.resize(picture, (columns, rows), kept[1])
    top, left = (height - rows) // 2, (width - columns) // 2
    bars = top, height - rows - top, left, width - columns - left
    kept[2] = cv2.copyMakeBorder(picture, *bars, cv2.BORDER_CONSTANT, kept[2], (114, 114, 114))
    return kept[2]


def median_milliseconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def compare(frame_size: str, picture_size: str) -> list[float]:
    columns, rows = map(int, frame_size.split("x"))
    width, height = map(int, picture_size.split("x"))
    frame = np.random.default_rng(0).integers(0, 256, (rows * 3 // 2, columns), np.uint8)
    graph = f"g (float[1, {height}, {width}, 3] x) => (y) {{ y = Identity(x) }}"
    source = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')
    model = nncc.compile(
        source, image="nv12", frame=frame_size, fit="letterbox", mcpu="native", threads=1
    )
    kept, picture = [None] * 3, model(frame)
    difference = np.abs(picture[0] - letterbox(frame, width, height, kept)).max()
    actions = [lambda: model.run([frame], [picture]), lambda: letterbox(frame, width, height, kept)]
    ours, theirs = np.array([list(map(median_milliseconds, actions)) for _ in range(ROUNDS)]).T
    return [np.median(ours), np.median(theirs), np.median(ours / theirs), difference]


def main() -> None:
    cv2.setNumThreads(1)
    print(f"| Frame | Picture | nncc, ms | OpenCV {cv2.__version__}, ms | Ratio | Difference |")
    for case in sys.argv[1:] or CASES:
        sizes = case.split(":")
        print("|", " | ".join([*sizes, *(f"{each:.2f}" for each in compare(*sizes))]), "|")


if __name__ == "__main__":
    main()
