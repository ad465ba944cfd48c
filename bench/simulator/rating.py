"""Turns a trace into time: llvm-mca rates each block of code, and the traffic is added."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simulator.boards import Board

COUNTERS, ROUNDS, LINE_BYTES = 5, 12, 64
# Blocks outside this share of the instructions get a cycle for each.
RATED_SHARE = 0.998
# llvm-mca charges a call 100 cycles, so whatever leaves the function is rated as a branch.
LEAVES = re.compile(r"^\s*(bl|blr|br|ret|svc|mrs|msr|dc|dmb|adrp)\b.*", re.MULTILINE)


@dataclass
class Block:
    """Straight code, with its cycles when all loads hit L1."""

    assembly: str
    cycles: float
    # What all its runs add to each call.
    milliseconds: Any


@dataclass
class Rating:
    """Arrays with an entry for each call of a kernel. A peer's whole run is one call."""

    milliseconds: Any
    # Of those, what would be left if all loads hit L1.
    core_milliseconds: Any
    megabytes: Any
    blocks: list[Block]


def run_llvm(tool: str, flags: list[str], text: str) -> str:
    return subprocess.check_output(
        [f"llvm-{tool}", *flags], input=text, text=True, stderr=subprocess.DEVNULL
    )


def disassemble(blocks: list[list[int]]) -> list[str]:
    words = [word for block in blocks for word in block]
    text = "\n".join(" ".join(map(hex, word.to_bytes(4, "little"))) for word in words)
    printed = run_llvm("mc", ["-triple=aarch64", "--disassemble", "-mattr=+all"], text)
    lines = [line for line in printed.splitlines() if re.match(r"\t[^.]", line)]
    if len(lines) != len(words):
        raise RuntimeError("an instruction could not be disassembled")
    rest = iter(lines)
    return ["".join(next(rest) + "\n" for _ in block) for block in blocks]


def loops_to_itself(assembly: str) -> bool:
    return assembly.endswith(f"#-{4 * (len(assembly.splitlines()) - 1)}\n")


def cycles_of(texts: list[str], board: Board) -> Any:
    """A loop is rated in its steady state. Other blocks overlap, so only their pipes count."""
    regions = "".join(f"# LLVM-MCA-BEGIN\n{LEAVES.sub('b #0', t)}# LLVM-MCA-END\n" for t in texts)
    flags = ["-mtriple=aarch64", *board.pipeline.split(), "-all-views=false", "-summary-view"]
    flags.append("-skip-unsupported-instructions=any")
    long, short = (
        run_llvm("mca", [*flags, f"-iterations={n}"], regions) for n in (2 * ROUNDS, ROUNDS)
    )

    def figures(name: str, report: str) -> Any:
        return np.array(re.findall(name + r":\s+([\d.]+)", report), float).reshape(len(texts))

    steady = (figures("Total Cycles", long) - figures("Total Cycles", short)) / ROUNDS
    return np.where([loops_to_itself(t) for t in texts], steady, figures("Block RThroughput", long))


def read_windows(path: Path) -> tuple[Any, Any]:
    """The counters of each window, and a row of window, block and runs for each block in one."""
    words = np.fromfile(path, np.uint32).astype(np.int64)
    counters, pairs, at = [], [], 0
    while at < len(words):
        end = at + COUNTERS + 1 + 2 * words[at + COUNTERS]
        counters.append(words[at : at + COUNTERS])
        pairs.append(words[at + COUNTERS + 1 : end].reshape(-1, 2))
        at = end
    windows = np.repeat(np.arange(len(pairs)), [len(pair) for pair in pairs])
    return np.array(counters), np.column_stack([windows, np.concatenate(pairs)])


def rate(trace: Path, board: Board) -> Rating:
    lines = Path(f"{trace}.blocks").read_text().splitlines()
    code = [[int(word, 16) for word in line.split()[1:]] for line in lines]
    counters, visits = read_windows(Path(f"{trace}.windows"))
    (l1_fills, _, reads, writes, calls), (window, block, runs) = counters.T, visits.T

    cycles = np.array([len(words) for words in code], float)
    instructions = np.bincount(block, runs, len(code)) * cycles
    order = np.argsort(-instructions)
    hot = order[
        : np.searchsorted(np.cumsum(instructions[order]), RATED_SHARE * instructions.sum()) + 1
    ]
    texts = disassemble([code[i] for i in hot])
    cycles[hot] = cycles_of(texts, board)

    spent = runs * cycles[block]
    core = np.bincount(window, spent, len(counters))
    # Within a window, the core and the memory overlap in part.
    whole = np.hypot(
        core + board.fill_cycles * l1_fills, board.read_cycles * reads + board.write_cycles * writes
    )
    per_millisecond = board.gigahertz * 1e6
    by_call = np.zeros((len(code), calls.max() + 1))
    np.add.at(by_call, (block, calls[window]), spent / per_millisecond)
    return Rating(
        np.bincount(calls, whole) / per_millisecond,
        np.bincount(calls, core) / per_millisecond,
        np.bincount(calls, reads + writes) * LINE_BYTES / 1e6,
        [Block(text, cycles[i], by_call[i]) for i, text in zip(hot, texts, strict=True)],
    )
