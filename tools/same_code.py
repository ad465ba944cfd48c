"""Checks that two nncc programs generate the same bytes, as they must across a refactoring."""

import argparse
import filecmp
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

CPUS = ["x86-64-v3", "icelake-server", "sapphirerapids", "cortex-a53", "cortex-a72", "cortex-a76"]


def build(nncc: Path, model: str, cpu: str, output: Path, cache: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    command = [str(nncc), "build", *shlex.split(model), f"-mcpu={cpu}", "--name=net", "-q"]
    command += ["-o", str(output), "--cache-dir", str(cache)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return None
    return f"{nncc} ended with {result.returncode}: {result.stderr.strip()}"


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def compare(programs: list[Path], model: str, cpu: str, caches: Path) -> str | None:
    """Returns what differs, if anything does. A build that fails proves nothing, so it counts."""
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before"), Path(folder, "after")
        for nncc, output in zip(programs, (before, after), strict=True):
            # Keys hold the build ID, but the proof should not rest on the code that it checks.
            if failure := build(nncc, model, cpu, output, caches / output.name):
                return failure
        names = sorted(files_in(before) | files_in(after))
        _, different, missing = filecmp.cmpfiles(before, after, names, shallow=False)
    return "differs in " + ", ".join(different + missing) if different or missing else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="an nncc program")
    parser.add_argument("after", type=Path, help="another")
    parser.add_argument("models", nargs="+", help="each a file, or a file and its flags in quotes")
    parser.add_argument(
        "--cpu",
        action="append",
        help=f"a value of -mcpu; repeatable (default: each of {', '.join(CPUS)})",
    )
    arguments = parser.parse_args()
    programs = [arguments.before.absolute(), arguments.after.absolute()]
    all_same = True
    with tempfile.TemporaryDirectory() as caches:
        for model in arguments.models:
            for cpu in arguments.cpu or CPUS:
                difference = compare(programs, model, cpu, Path(caches))
                print(f"{model} for {cpu}: {difference or 'same'}", flush=True)
                all_same = all_same and difference is None
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
