"""Estimates nncc's time beside its peers' on one core of a simulated Raspberry Pi.

A cell is milliseconds, megabytes to and from memory, and the first output's largest error over its
largest value. The simulation is deterministic, so other work may run beside it.
"""

import argparse
import hashlib
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engines import PEERS, convert_for_ncnn
from entries import choose, prepare, run_nncc
from simulator.boards import BOARDS, HERE, Board, trace
from simulator.rating import Rating, rate


@dataclass
class Result:
    rating: Rating
    output: Any

    @property
    def milliseconds(self) -> float:
        return float(self.rating.milliseconds.sum())

    def cell(self, expected: Any) -> str:
        error = np.abs(self.output.ravel() - expected.ravel()).max() / np.abs(expected).max()
        return f"{self.milliseconds:.1f} ms, {self.rating.megabytes.sum():.0f} MB, {error:.1e}"


def simulate_nncc(model: Path, flags: list[Any], board: Board, home: Path) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_nncc("build", model, *flags, "--name=net", "-o", folder)
        sources = [str(HERE / "stepper.c"), "-I.", "libnet.a", "-lm", "-pthread"]
        subprocess.run(
            ["aarch64-linux-gnu-gcc", "-O1", "-static", *sources], cwd=folder, check=True
        )
        manifest = json.loads((folder / "net.json").read_text())
        inputs = np.load(model.with_name("inputs.npz"))
        given = b"".join(inputs[port["name"]].tobytes() for port in manifest["inputs"])
        output = trace(board, home, ["./a.out"], folder / "trace", given)
        values = np.frombuffer(output, manifest["outputs"][0]["dtype"]).astype(float)
        return Result(rate(folder / "trace", board), values)


def simulate_peer(peer: str, model: Path, board: Board, home: Path) -> Result:
    """Its trace is the same every time, and so is kept."""
    content = model.read_bytes() + model.with_name("inputs.npz").read_bytes()
    folder = home / "peers" / f"{board.name}-{peer}-{hashlib.sha256(content).hexdigest()[:16]}"
    if not (folder / "result.npy").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if peer == "ncnn":
            convert_for_ncnn(model)
        python, guest = home / "root/usr/bin/python3.11", Path(__file__).with_name("guest.py")
        command = [str(python), str(guest.resolve()), peer, str(model.resolve()), "result.npy"]
        trace(board, home, command, folder / "trace")
    return Result(rate(folder / "trace", board), np.load(folder / "result.npy").astype(float))


def print_blocks(rating: Rating, calls: slice, count: int) -> None:
    hottest = sorted(rating.blocks, key=lambda block: -block.milliseconds[calls].sum())
    for block in hottest[:count]:
        kinds = Counter(line.split()[0] for line in block.assembly.splitlines()).most_common(9)
        mix = ", ".join(f"{number} {kind}" for kind, number in kinds)
        print(f"{block.milliseconds[calls].sum():16.2f} ms, {block.cycles:.1f} cycles: {mix}")


def print_layers(rating: Rating, layers: list[Any], blocks: int) -> None:
    print("      ms    core    est.     MB")
    end = 0
    for layer in layers:
        calls = slice(end, end := end + layer["phases"])
        whole, core = rating.milliseconds[calls].sum(), rating.core_milliseconds[calls].sum()
        figures = f"{whole:8.2f}{core:8.2f}{1e3 * layer['estimated_seconds']:8.2f}"
        print(
            f"{figures}{rating.megabytes[calls].sum():7.1f} ",
            layer["summary"],
            layer["type"],
            layer["schedule"],
        )
        print_blocks(rating, calls, blocks)


def race(name: str, model: Path, options: argparse.Namespace) -> float | None:
    """Prints a row, and returns the lead."""
    board, home = BOARDS[options.board], (options.folder / "boards").resolve()
    flags = [f"-mcpu={board.name}", "--threads=1", "--example", model.with_name("inputs.npz")]
    flags += (
        options.flags
        if "--tuning-log" in str(options.flags)
        else [*options.flags, "--no-tuning-log"]
    )
    reference = next(iter(PEERS[model.suffix].values()))
    expected = reference(model, dict(np.load(model.with_name("inputs.npz"))), 1)().astype(float)
    own = simulate_nncc(model, flags, board, home)
    peers = [simulate_peer(peer, model, board, home) for peer in options.peers]
    inspection = json.loads(run_nncc("inspect", model, *flags, "--json"))
    lead = min(peer.milliseconds for peer in peers) / own.milliseconds if peers else None
    cells = [name, f"{1e3 * inspection['estimated_seconds']:.1f} ms"]
    cells += [result.cell(expected) for result in (own, *peers)]
    print("|", " | ".join([*cells, f"{lead:.2f}" if lead else ""]), "|", flush=True)
    if options.layers:
        print_layers(own.rating, inspection["layers"], options.blocks)
    else:
        print_blocks(own.rating, slice(None), options.blocks)
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("board", choices=BOARDS)
    add("models", nargs="+", help="names, files or groups, as for race")
    add("--flags", type=shlex.split, default=[], help="for nncc build: --flags=--precision=float16")
    add("--peers", nargs="+", default=[], choices=["ncnn", "ONNX Runtime", "LiteRT"])
    add(
        "--layers",
        action="store_true",
        help="show each of nncc's layers, for a model of fixed sizes",
    )
    add("--blocks", type=int, default=0, help="show this many of the hottest blocks of code")
    add("--folder", type=Path, default=Path("build/race"), help="where models and traces are kept")
    options = parser.parse_args()
    if options.peers:
        subprocess.run([HERE / "setup", options.folder / "boards"], check=True)
    columns = [options.board, "By inspect", "nncc", *options.peers, "Lead"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    leads = [
        race(entry.name, prepare(entry, options.folder), options)
        for entry in choose(options.models)
    ]
    if options.peers:
        print(f"Geometric mean of the leads: {statistics.geometric_mean(filter(None, leads)):.2f}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
