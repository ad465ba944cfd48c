"""Rates the inner FMA loops of a model's kernels with llvm-mca.

usage: inner_loops.py NNCC MODEL CPU [FLAG...]
"""

import re
import subprocess
import sys
from dataclasses import dataclass

FMA = re.compile(r"\s*(fmla|vfmadd\w+)\s")
STACK_ACCESS = re.compile(r"\[sp|\[x29, #-|\(%rsp\)|Spill|Reload")
ITERATIONS = 200


@dataclass
class Loop:
    kernel: str
    template: str
    instructions: list[str]

    @property
    def fmas(self) -> list[str]:
        return [line for line in self.instructions if FMA.match(line)]

    @property
    def spills(self) -> list[str]:
        return [line for line in self.instructions if STACK_ACCESS.search(line)]

    def fmas_per_cycle(self, cpu: str) -> float:
        triple = "aarch64" if "fmla" in self.fmas[0] else "x86_64"
        command = ["llvm-mca-22", f"-mtriple={triple}", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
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
        if best and best.fmas and template in ("matmul", "direct_conv", "narrow_conv", "winograd"):
            loops.append(best)
    return loops


def main(nncc: str, model: str, cpu: str, *flags: str) -> None:
    command = [nncc, "inspect", model, f"-mcpu={cpu}", "--dump=asm", "-q", *flags]
    print("FMA/cycle  FMAs  others  spills  kernel")
    for loop in product_loops(subprocess.check_output(command, text=True)):
        others = len(loop.instructions) - len(loop.fmas)
        counts = f"{len(loop.fmas):4}  {others:6}  {len(loop.spills):6}"
        print(f"{loop.fmas_per_cycle(cpu):9.3f}  {counts}  {loop.kernel} ({loop.template})")


if __name__ == "__main__":
    main(*sys.argv[1:])
