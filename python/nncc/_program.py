"""Runs the compiler. It is a process of its own, so its libraries never meet a framework's."""

import logging
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
WRONG_USAGE = 2
logger = logging.getLogger("nncc")


class Error(RuntimeError):
    """nncc refused a model or its data, or could not run it. `hint` says what to try."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n  try: {self.hint}" if self.hint else self.message


class UsageError(Error, ValueError):
    """An argument is wrong, whatever the model."""


def path() -> Path:
    program = Path(os.environ.get("NNCC_PROGRAM") or PACKAGE / "bin" / "nncc")
    if not program.is_file():
        raise Error(f"there is no compiler at {program}", "install nncc with pip")
    return program


def environment() -> dict[str, str]:
    return {"NNCC_PYTHON": sys.executable, **os.environ}


def failure(status: int, messages: str) -> Error:
    """The exception for what a failed run has said."""
    message, _, hint = messages.strip().removeprefix("error: ").partition("\n  try: ")
    if status not in (1, WRONG_USAGE):
        return Error(f"the compiler failed with status {status}: {message}")
    return (UsageError if status == WRONG_USAGE else Error)(message, hint)


def _relay(process: subprocess.Popen[str], warn: Callable[[str], None]) -> str:
    """Passes notes and warnings on as they come, and returns the rest."""
    assert process.stderr
    rest: list[str] = []
    for line in process.stderr:
        if rest or line.startswith(("error: ", "internal error: ")):
            rest.append(line)
        elif line.startswith("warning: "):
            warn(line.removeprefix("warning: ").rstrip())
        else:
            logger.info("%s", line.rstrip())
    return "".join(rest)


def run(arguments: Sequence[str]) -> str:
    """Returns the command's results."""
    cautions: list[str] = []
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as results,
        subprocess.Popen(
            [path(), *arguments],
            stdout=results,
            stderr=subprocess.PIPE,
            env=environment(),
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        try:
            messages = _relay(process, cautions.append)
        except BaseException:
            process.terminate()
            raise
        status = process.wait()
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)
        if status != 0:
            raise failure(status, messages)
        results.seek(0)
        return results.read()


def version() -> str:
    return run(["--version"]).split()[1]
