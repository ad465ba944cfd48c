"""Rates the inner FMA loops of a model's kernels with llvm-mca, best first.

Arm's sdot and smmla count as FMAs.

usage: inner_loops.py NNCC MODEL CPU [FLAG...]
"""

import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

FMA = re.compile(r"\s*(fmla|sdot|smmla|vfmadd\w+)\s")
STACK_ACCESS = re.compile(r"\[sp|\[x29, #-|\(%rsp\)|Spill|Reload")
ITERATIONS = 200
PRODUCTS = (
    "matmul",
    "direct_conv",
    "narrow_conv",
    "sliding_conv",
    "chunked_product",
    "winograd",
    "lean_winograd",
    "pipeline",
    "dot_quads",
    "dot_octets",
)


@dataclass
class Loop:
    kernel: str
    template: str
    instructions: list[str]

    @property
    def summary(self) -> str:
        return self.kernel.partition(": ")[2]

    @property
    def fmas(self) -> list[str]:
        return [line for line in self.instructions if FMA.match(line)]

    @property
    def spills(self) -> list[str]:
        return [line for line in self.instructions if STACK_ACCESS.search(line)]

    def fmas_per_cycle(self, cpu: str) -> float:
        triple = "x86_64" if "vfmadd" in self.fmas[0] else "aarch64"
        command = ["llvm-mca", f"-mtriple={triple}", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
        report = subprocess.check_output(command, input="\n".join(self.instructions), text=True)
        cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])
        return len(self.fmas) * ITERATIONS / cycles


def product_loops(dump: str) -> list[Loop]:
    """From --dump=asm, each kernel's loop of the most FMAs among those that store nothing."""
    loops = []
    for kernel, template, text in re.findall(
        r"^# kernel (.*?)\n# schedule: (\w+)(.*?)(?=^# kernel |\Z)", dump, re.DOTALL | re.MULTILINE
    ):
        candidates = []
        for label, body in re.findall(
            r"^(\.LBB\w+):(.*?)(?=^\.LBB|\Z)", text, re.DOTALL | re.MULTILINE
        ):
            back = re.search(rf"^\t[bcjt]\S*\t.*{re.escape(label)}$", body, re.MULTILINE)
            lines = re.findall(r"^\t[a-z].*", body[: back.end()], re.MULTILINE) if back else []
            stores = [line for line in lines if re.match(r"\tst|\tvmov\w+\t%.*\)$", line)]
            if lines and all(STACK_ACCESS.search(line) for line in stores):
                candidates.append(Loop(kernel, template, lines))
        best = max(candidates, key=lambda loop: len(loop.fmas), default=None)
        if best and best.fmas and template in PRODUCTS:
            loops.append(best)
    return loops


def main(nncc: str, model: str, cpu: str, *flags: str) -> None:
    def inspect(flag: str) -> str:
        command = [nncc, "inspect", model, f"-mcpu={cpu}", flag, "-q", *flags]
        return subprocess.check_output(command, text=True)

    # The dump has a kernel once, however many layers use it.
    flops: Counter[str] = Counter()
    for layer in json.loads(inspect("--json"))["layers"]:
        flops[layer["summary"]] += layer["flops"]
    rated = [(loop.fmas_per_cycle(cpu), loop) for loop in product_loops(inspect("--dump=asm"))]
    rated.sort(key=lambda pair: -pair[0])
    slowest = {loop.summary: loop for _, loop in rated}
    share = 0.0
    print("FMA/cycle  FMAs  others  spills  arithmetic so far  kernel")
    for rate, loop in rated:
        share += flops[loop.summary] / flops.total() if slowest[loop.summary] is loop else 0
        others = len(loop.instructions) - len(loop.fmas)
        counts = f"{len(loop.fmas):4}  {others:6}  {len(loop.spills):6}"
        print(f"{rate:9.3f}  {counts}  {share:17.1%}  {loop.kernel} ({loop.template})")


if __name__ == "__main__":
    main(*sys.argv[1:])
