"""Compares many generated graphs with ONNX Runtime, and prints the seeds of those that fail."""

import argparse
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from convolution_sweep import CASES, convolution_trial
from harness import PROGRAM
from random_models import random_trial
from trials import CPUS, cpu_of

FOLDER = PROGRAM.parent / "hunt"
# What makes a trial, and how many by default. Those of the sweep are each case on each CPU.
KINDS = {
    "graphs": (random_trial, 3000),
    "convolutions": (convolution_trial, len(CASES) * len(CPUS)),
}


def failure_of(kind, cpu, seed):
    """None if the trial passes. Otherwise its files stay."""
    cpu = cpu or cpu_of(seed)
    folder = FOLDER / f"{kind}-{seed}"
    try:
        KINDS[kind][0](seed).check(cpu, folder, FOLDER / "cache")
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        return "\n    ".join([f"seed {seed} on {cpu}, in {folder}:", *lines[:6]])
    shutil.rmtree(folder)
    return None


def main():
    parser = argparse.ArgumentParser(prog="./dev hunt", description=__doc__)
    parser.add_argument("kind", choices=KINDS, help="random graphs, or the sweep of convolutions")
    parser.add_argument("--seed", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, help="how many (default: 3000, or the whole sweep)")
    parser.add_argument("--cpu", help=f"as for -mcpu (default: {', '.join(CPUS)} in turn)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + (options.count or KINDS[options.kind][1]))
    start, failed = time.monotonic(), []
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(partial(failure_of, options.kind, options.cpu), seeds)
        for done, (seed, failure) in enumerate(zip(seeds, outcomes, strict=True), 1):
            if failure:
                failed.append(seed)
                print(failure, flush=True)
            if done % 100 == 0 or done == len(seeds):
                seconds = time.monotonic() - start
                print(
                    f"{done} of {len(seeds)} in {seconds:.0f} s, {len(failed)} failed", flush=True
                )
    if failed:
        print("failing seeds:", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
