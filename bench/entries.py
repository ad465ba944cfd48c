"""The models that a race has been asked for, each in a folder with its inputs."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from engines import PEERS
from models import GROUPS, Maker, noise


@dataclass
class Entry:
    name: str
    group: str
    make: Maker


def copy_into(path: Path, folder: Path) -> None:
    shutil.copyfile(path, folder / f"model{path.suffix}")
    if (inputs := path.with_name("inputs.npz")).exists():
        shutil.copyfile(inputs, folder / inputs.name)


def choose(words: list[str]) -> list[Entry]:
    known = [Entry(name, group, make) for group in GROUPS for name, make in GROUPS[group].items()]
    chosen = []
    for word in words or GROUPS:
        found = [entry for entry in known if word in (entry.name, entry.group)]
        if not found and (path := Path(word)).is_file() and path.suffix in PEERS:
            has_folder = path.stem == "model" and path.with_name("inputs.npz").exists()
            name = path.resolve().parent.name if has_folder else path.stem
            found = [Entry(name, "files", partial(copy_into, path))]
        if not found:
            names = ", ".join([*GROUPS, *(entry.name for entry in known)])
            sys.exit(f"{word!r} is no .onnx or .tflite file, and none of {names}")
        chosen += found
    return chosen


def run_nncc(*arguments: object) -> str:
    command = [sys.executable, "-m", "nncc", *map(str, arguments), "-q"]
    return subprocess.check_output(command, text=True)


def prepare(entry: Entry, root: Path) -> Path:
    """Returns the model's file. Those of the catalogue are made only once."""
    folder = root / entry.name
    if entry.group == "files" or not (folder / "inputs.npz").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        entry.make(folder)
    (model,) = (path for suffix in PEERS for path in folder.glob(f"model{suffix}"))
    if not (folder / "inputs.npz").exists():
        with tempfile.TemporaryDirectory() as scratch:
            run_nncc("build", model, "--name=net", "--no-tuning-log", "-mcpu=native", "-o", scratch)
            ports = json.loads(Path(scratch, "net.json").read_text())["inputs"]
        inputs = {port["name"]: noise(*port["shape"]).astype(port["dtype"]) for port in ports}
        np.savez(folder / "inputs.npz", **inputs)
    return model
