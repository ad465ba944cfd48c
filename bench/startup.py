"""Time and memory from nothing to a first result, beside ONNX Runtime.

usage: startup.py NNCC MODEL.onnx    (needs onnxruntime and a C compiler)

nncc's figures are those of a whole C program. ONNX Runtime's leave out starting Python and
importing the package, in time and in memory. Both run on one thread, in turns, with their files in
the cache.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 9

PROGRAM = r"""
#include <stdio.h>
#include <string.h>
#include "net.h"
static float input[NET_INPUT0_ELEMENTS], output[NET_OUTPUT0_ELEMENTS];
int main(void) {
  for (int i = 0; i < NET_INPUT0_ELEMENTS; ++i) input[i] = 1;
  net_options options = NET_OPTIONS_INIT;
  options.threads = 1;
  net_context *context;
  if (net_create(&options, &context) || net_run(context, input, output)) return 1;
  char line[256];
  for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);) {
    if (strncmp(line, "VmHWM:", 6) == 0) fputs(line + 6, stdout);
  }
  return 0;
}
"""

PEER = """
import re, sys, time, numpy, onnxruntime
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before, start = peak(), time.perf_counter()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
(source,) = session.get_inputs()
sizes = [size if isinstance(size, int) else 1 for size in source.shape]
session.run(None, {source.name: numpy.ones(sizes, "f")})
print(time.perf_counter() - start, peak() - before)
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_program(program: Path) -> tuple[float, float]:
    start = time.perf_counter()
    kibibytes = output_of(program).split()[0]
    return time.perf_counter() - start, float(kibibytes)


def run_peer(model: str) -> tuple[float, float]:
    seconds, kibibytes = output_of(sys.executable, "-c", PEER, model).split()
    return float(seconds), float(kibibytes)


def main(nncc: str, model: str, folder: Path) -> None:
    (folder / "app.c").write_text(PROGRAM)
    samples: dict[str, list[tuple[float, float]]] = {"ONNX Runtime": []}
    programs = {}
    for goal in ("speed", "size"):
        out = folder / goal
        flags = ["-mcpu=native", f"--optimize={goal}", "--no-tuning-log", "--name=net", "-q"]
        output_of(nncc, "build", model, *flags, "-o", out)
        output_of(
            "cc", folder / "app.c", "-I", out, out / "libnet.a", "-pthread", "-o", out / "app"
        )
        weights = json.loads((out / "net.json").read_text())["weights_bytes"]
        programs[f"nncc --optimize={goal} ({weights / 1e6:.0f} MB of weights)"] = out / "app"
    for _ in range(ROUNDS):
        samples["ONNX Runtime"].append(run_peer(model))
        for name, program in programs.items():
            samples.setdefault(name, []).append(run_program(program))
    for name, pairs in samples.items():
        seconds, kibibytes = (statistics.median(column) for column in zip(*pairs, strict=True))
        print(f"{1000 * seconds:7.0f} ms {kibibytes * 1024 / 1e6:6.0f} MB  {name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(scratch))
