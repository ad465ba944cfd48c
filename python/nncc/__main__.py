"""The `nncc` command."""

import os
import sys

from . import _program


def main() -> None:
    try:
        program = _program.path()
    except _program.Error as error:
        sys.exit(f"error: {error}")
    os.execve(program, ["nncc", *sys.argv[1:]], _program.environment())


if __name__ == "__main__":
    main()
