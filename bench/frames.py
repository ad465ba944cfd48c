"""Times the way from an NV12 frame to a model's letterboxed picture, beside OpenCV, on one thread.

usage: frames.py [WxH:SIDE ...]

nncc's time is that of a kernel which writes the whole picture as floats. In a network it stays in
the cache. OpenCV's is that of cvtColor, resize and copyMakeBorder, which end with bytes.
"""

import statistics
import sys
import time
from typing import Any

import cv2
import numpy as np
import onnx.parser

import nncc

CASES = ["1280x720:640", "1280x720:320", "1920x1080:640", "640x480:640", "1280x720:416"]
ROUNDS, RUNS = 7, 200


def letterbox(frame: Any, side: int, kept: list[Any]) -> Any:
    """`kept` holds the buffers, so that no call allocates."""
    kept[0] = picture = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, kept[0])
    height, width = (round(size * side / max(picture.shape[:2])) for size in picture.shape[:2])
    if (height, width) != picture.shape[:2]:
        kept[1] = picture = cv2.resize(picture, (width, height), kept[1])
    top, left = (side - height) // 2, (side - width) // 2
    bars = top, side - height - top, left, side - width - left
    kept[2] = cv2.copyMakeBorder(picture, *bars, cv2.BORDER_CONSTANT, kept[2], (114, 114, 114))
    return kept[2]


def median_seconds(action: Any) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(size: str, side: int) -> str:
    width, height = map(int, size.split("x"))
    frame = np.random.default_rng(0).integers(0, 256, (height * 3 // 2, width), np.uint8)
    graph = f"g (float[1, {side}, {side}, 3] x) => (y) {{ y = Identity(x) }}"
    source = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')
    model = nncc.compile(
        source, image="nv12", frame=size, fit="letterbox", mcpu="native", threads=1
    )
    kept, output = [None] * 3, model(frame)
    difference = np.abs(output[0] - letterbox(frame, side, kept)).max()
    rounds = [
        (
            median_seconds(lambda: model.run([frame], [output])),
            median_seconds(lambda: letterbox(frame, side, kept)),
        )
        for _ in range(ROUNDS)
    ]
    ours, theirs = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    return (
        f"| {size} | {side} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} | {difference:.2f} |"
    )


def main() -> None:
    cv2.setNumThreads(1)
    print(
        f"| Frame | Side | nncc, ms | OpenCV {cv2.__version__}, ms | Ratio | Largest difference |"
    )
    for case in sys.argv[1:] or CASES:
        size, side = case.split(":")
        print(compare(size, int(side)), flush=True)


if __name__ == "__main__":
    main()
