"""Times one call of a small model from C, and from Python with each kind of tensor.

usage: python_call.py [MODEL]
"""

import importlib
import statistics
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import nncc

CALLS = 20_000
ROUNDS = 15
CALLER = f"""
#include <stdio.h>
#include <time.h>
#include "net.h"
static float input[NET_INPUT0_ELEMENTS], output[NET_OUTPUT0_ELEMENTS];
int main(void) {{
  net_options options = NET_OPTIONS_INIT;
  net_context *context;
  options.threads = 1;
  if (net_create(&options, &context)) return 1;
  const clock_t start = clock();
  for (int i = 0; i < {CALLS}; ++i) if (net_run(context, input, output)) return 1;
  printf("%g", (double)(clock() - start) / CLOCKS_PER_SEC);
  return 0;
}}"""


def main(path: Path) -> None:
    model = nncc.compile(path, threads=1)
    array = np.zeros(model.inputs[0].shape, np.float32)
    tensors = {"NumPy": array}
    try:
        tensors["PyTorch"] = importlib.import_module("torch").from_numpy(array)
    except ModuleNotFoundError:
        print("PyTorch is not installed, and is left out")
    with tempfile.TemporaryDirectory() as folder:
        built = nncc.build(path, name="net", output_dir=folder)
        (Path(folder) / "caller.c").write_text(CALLER)
        subprocess.run(["cc", "-O2", "caller.c", built.library, "-pthread"], cwd=folder, check=True)
        seconds: dict[str, list[float]] = {name: [] for name in ["C", *tensors]}
        for _ in range(ROUNDS):
            seconds["C"].append(float(subprocess.check_output(f"{folder}/a.out")))
            for name, tensor in tensors.items():
                seconds[name].append(timeit.timeit(partial(model, tensor), number=CALLS))
    for name, times in seconds.items():
        print(f"{name:8}{statistics.median(times) / CALLS * 1e6:8.1f} µs")


if __name__ == "__main__":
    example = Path(__file__).parent.parent / "examples" / "shapes" / "shapes.onnx"
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else example)
