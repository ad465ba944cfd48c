"""Fuzzes nncc's readers. The seeds are the files that the tests write, and ONNX's node tests."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx.backend.test.case.node import collect_testcases

ROOT = Path(__file__).resolve().parent.parent
NNCC = ROOT / "build/nncc"
WORK = ROOT / "build/fuzz"
READERS = [
    *("onnx", "onnx_data", "graph_def", "saved_model", "tflite"),
    *("text", "npy", "npz", "log", "weights"),
]
BY_SUFFIX = {
    **{".onnx": "onnx", ".pb": "graph_def", ".pbtxt": "graph_def", ".tflite": "tflite"},
    **{".bin": "tflite", ".npy": "npy", ".npz": "npz", ".jsonl": "log"},
}
NEXT_FILE = b"<next file>"  # As in tests/fuzz/fuzz.h.
LARGEST_SEED = 64_000

Seeds = Iterator[tuple[str, bytes]]


def found_files(folder: Path) -> Seeds:
    for path in folder.rglob("*"):
        if path.suffix not in BY_SUFFIX or not path.is_file():
            continue
        if path.suffix == ".jsonl":
            lines = path.read_bytes().splitlines(keepends=True)[:200]
            yield from (("log", b"".join(lines[i : i + 4])) for i in range(0, len(lines), 4))
        elif path.stem == "saved_model":
            files = [path, *sorted(path.parent.glob("variables/variables.*"), reverse=True)]
            yield "saved_model", NEXT_FILE.join(file.read_bytes() for file in files)
        elif path.stat().st_size <= LARGEST_SEED:
            yield BY_SUFFIX[path.suffix], path.read_bytes()


def with_external_data(model: onnx.ModelProto) -> bytes:
    data = b""
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, "data", len(data), len(tensor.raw_data))
        data += tensor.raw_data
        tensor.ClearField("raw_data")
    return bytes(model.SerializeToString()) + NEXT_FILE + data


def node_tests() -> Seeds:
    """Each has its first input named and open, or all of them as constants."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for number, case in enumerate(cases):
        assert case.model and case.data_sets
        graph = case.model.graph
        for index, (declared, value) in enumerate(
            zip(graph.input, case.data_sets[0][0], strict=False)
        ):
            if (
                isinstance(value, np.ndarray)
                and value.dtype != object
                and (index or number % 4 == 0)
            ):
                graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
            elif number % 4 == 1 and (sizes := declared.type.tensor_type.shape.dim):
                sizes[number // 4 % len(sizes)].dim_param = "n"
        yield "onnx", case.model.SerializeToString()
        if number % 16 == 0:
            yield "onnx_data", with_external_data(case.model)


def graph_texts() -> Seeds:
    """Of the seeds so far. A constant that the dump cuts short becomes an input."""
    for path in sorted(WORK.glob("corpus/onnx/*"))[::8] + sorted(WORK.glob("corpus/tflite/*")):
        command = [str(NNCC), "inspect", str(path), "-q", "--dump=ir", "--no-tuning-log"]
        output = subprocess.run(command, capture_output=True, check=False).stdout
        lines = re.findall(rb"(?m)^(?:nncc-graph|%\d+ =|check \"|output \").*", output)
        text = b"\n".join(lines)
        yield (
            "text",
            re.sub(
                rb"%(\d+) = constant value=(.*){\.\.\.}", rb'%\1 = input name="\1" type=\2', text
            ),
        )


def build_library() -> Seeds:
    """One whose weights hold positions and sizes too, and so could mislead a kernel."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18]>
        net (float[1, 2, 5, 5] x, int64[3] picks) => (y, z, w) <
            float[4] scales = {1, 1, 1.7, 2.3}, int64[4] rows = {7, 0, 3, 3}, int64[1] k = {2},
            float[2, 2, 1, 1] mix = {1, 2, 3, 4}, int64[3] table = {2, 0, 1}> {
          a = Conv(x, mix)  b = Resize<mode = "cubic">(a, "", scales)  y = Gather<axis = 2>(b, rows)
          p = Gather(table, picks)  c = Gather<axis = 3>(x, p)  z, w = TopK(c, k)
        }""")
    onnx.save(model, WORK / "net.onnx")
    flags = ["--weights=external", "--emit=shared", "-mcpu=x86-64", "-o", str(WORK / "net"), "-q"]
    subprocess.run(
        [NNCC, "build", WORK / "net.onnx", *flags], stdout=subprocess.DEVNULL, check=True
    )
    yield "weights", (WORK / "net/net.weights").read_bytes()


def add_seeds(seeds: Seeds) -> None:
    for reader, content in seeds:
        folder = WORK / "corpus" / reader
        folder.mkdir(parents=True, exist_ok=True)
        if len(content) <= LARGEST_SEED * (4 if reader == "saved_model" else 1):
            (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def make_corpus(samples: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if not samples:
            tests = ["tests/frontends", "tests/driver", "tests/tuner", "-k", "not conformance"]
            tests += ["-m", "not long"]
            subprocess.run(["pytest", "-q", "-n", "auto", "--basetemp", folder, *tests], check=True)
        for some in samples or [Path(folder)]:
            add_seeds(found_files(some))
    add_seeds(node_tests())
    add_seeds(graph_texts())


def fuzz(reader: str, seconds: int) -> bool:
    (WORK / "findings").mkdir(exist_ok=True)
    log = WORK / f"{reader}.log"
    command = [
        *(str(WORK / "tests/fuzz/nncc_fuzz"), f"--reader={reader}", str(WORK / "corpus" / reader)),
        *(f"-max_total_time={seconds}", "-timeout=20", "-malloc_limit_mb=256"),
        f"-artifact_prefix={WORK}/findings/{reader}-",
    ]
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        settings = {"TMPDIR": folder, "NNCC_FUZZ_LIBRARY": str(WORK / "net/libnet.so")}
        status = subprocess.call(command, stderr=output, env=os.environ | settings)
    summary = log.read_text(errors="replace").splitlines()[-1]
    print(f"{reader}: {summary if status == 0 else f'a finding, in {log}'}", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("readers", nargs="*", help=f"of {', '.join(READERS)}; all by default")
    parser.add_argument("--seconds", type=int, default=600, help="for each reader")
    parser.add_argument("--samples", type=Path, action="append", default=[], help="more seeds")
    options = parser.parse_args()
    if unknown := set(options.readers) - set(READERS):
        parser.error(f"there is no reader {unknown.pop()}")
    if options.samples or not (WORK / "corpus").exists():
        make_corpus(options.samples)
    add_seeds(build_library())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(
            pool.map(lambda name: fuzz(name, options.seconds), options.readers or READERS)
        )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
