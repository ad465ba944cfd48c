"""Runs clang-tidy on the project's sources, and skips those that passed before and are unchanged.

usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nncc-lint"


def with_own_headers(source: Path) -> list[Path]:
    """The source and the project's headers that it includes, directly or not."""
    found = [source]
    for path in found:
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            if (header := ROOT / name).exists() and header not in found:
                found.append(header)
    return found


def fingerprint(source: Path, command: str, version: str) -> str:
    """Equal in any checkout. Other headers change only with the tool or the pinned wheels."""
    digest = hashlib.sha256((version + command.replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", ROOT / "requirements.txt", *with_own_headers(source)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def main(build: Path) -> int:
    version = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True).stdout
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    sources = [source for source in commands if not source.is_relative_to(build)]
    PASSES.mkdir(parents=True, exist_ok=True)

    def passes(source: Path) -> bool:
        record = PASSES / fingerprint(source, commands[source], version)
        if not record.exists():
            command = [TIDY, "--quiet", "-p", str(build), str(source)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            record.touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(passes, sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
