"""Reads a request from the compiler, and answers with records and results, one on each line."""

import json
import sys

from .._program import Error


def main() -> None:
    request = json.loads(sys.stdin.readline())
    try:
        try:
            from .coordinator import Coordinator
        except ModuleNotFoundError as error:
            message = f"--cluster needs Dask, and {sys.executable} has no {error.name}"
            raise Error(message, "pip install 'nncc[cluster]'") from None
        Coordinator(request).run()
    except Error as error:
        print(json.dumps({"error": error.message, "hint": error.hint}), flush=True)


main()
