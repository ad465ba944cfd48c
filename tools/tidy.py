"""Runs clang-tidy on the project's sources, and skips those that passed before and are unchanged.

usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nncc-lint"


def included_by(source: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE)
    return [ROOT / name for name in names if (ROOT / name).exists()]


def fingerprint(sources: list[Path], flags: list[str]) -> str:
    """Equal in any checkout. Other headers change only with the toolchain."""
    found = [ROOT / ".clang-tidy", *sorted(ROOT.glob("toolchain/*.lock")), *sources]
    for path in found:
        found += [header for header in included_by(path) if header not in found]
    digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    for path in found:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def findings_in(sources: list[Path], flags: list[str]) -> str:
    """Some checks see only the main file, so the sources of a unit are joined into one."""
    texts = [source.read_text() for source in sources]
    places = [
        f"{source}:{line + 1}"
        for source, text in zip(sources, texts, strict=True)
        for line in range(text.count("\n"))
    ]
    # clang-tidy is installed apart from the compiler, and without its headers.
    headers = subprocess.check_output([flags[0], "-print-resource-dir"], text=True).strip()
    flags = [*flags, f"-resource-dir={headers}"]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "unit" + sources[0].suffix)
        joined.write_text("".join(texts))
        entry = {"directory": folder, "file": str(joined), "arguments": [*flags, str(joined)]}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", "-p", folder]
        result = subprocess.run([*command, joined], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    output = result.stdout or result.stderr or f"clang-tidy ended with {result.returncode}"
    return re.sub(rf"{re.escape(str(joined))}:(\d+)", lambda at: places[int(at[1]) - 1], output)


def units_of(build: Path) -> list[tuple[list[Path], list[str]]]:
    """The project's own sources in each unit of compilation, and the compiler with its flags."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        sources = included_by(file) if file.parent.name == "Unity" else [file]
        if own := [source for source in sources if not source.is_relative_to(build)]:
            units[file] = own, words[: words.index("-o")]
    return sorted(units.values(), key=lambda unit: -len(unit[0]))


def main(build: Path) -> int:
    PASSES.mkdir(parents=True, exist_ok=True)

    def passes(unit: tuple[list[Path], list[str]]) -> bool:
        record = PASSES / fingerprint(*unit)
        if not record.exists():
            if findings := findings_in(*unit):
                print(findings, flush=True)
                return False
            record.touch()
        return True

    units = units_of(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(passes, units))
    print(f"clang-tidy: {clean} of {len(units)} units are clean")
    return 0 if clean == len(units) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
