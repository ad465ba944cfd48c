"""Runs a peer twice inside the simulator, which traces the second run.

usage: guest.py PEER MODEL RESULT.npy
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np

from engines import PEERS, ncnn

# As in simulator/markers.h.
START, STOP = -7001, -7002


def main(peer: str, model: Path, result: str) -> None:
    inputs = dict(np.load(model.with_name("inputs.npz")))
    if peer == "ncnn":
        run = ncnn(model, inputs, 1, allows_float16=True)
    else:
        run = PEERS[model.suffix][peer](model, inputs, 1)
    mark = ctypes.CDLL(None).close
    run()
    mark(START)
    output = run()
    mark(STOP)
    np.save(result, output)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
