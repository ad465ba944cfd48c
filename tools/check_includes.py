"""Fails on an include that runs upwards or in a circle, and on a circle of Python imports.

Within each folder, its modules and its subfolders must not need each other in a circle. A module is
a header with the source of the same name. Where a folder has that name too, as `header/` beside
`header.h` and `header.cpp`, both count as files of that folder.
"""

import ast
import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

# What each library builds on. It may also include what those build on.
LIBRARIES = {
    "support": [],
    "runtime": [],
    "compiler": ["support", "runtime"],
    "frontends": ["compiler"],
    "schedules": ["compiler"],
    "codegen": ["schedules"],
    "packaging": ["codegen"],
    "devices": ["packaging"],
    "tuner": ["devices"],
    "driver": ["tuner", "frontends"],
}
PYTHON_PACKAGE = Path("python/nncc")

Edge = tuple[Path, Path]


def below(library: str) -> set[str]:
    return {library}.union(*map(below, LIBRARIES[library]))


def includes(root: Path) -> Iterator[Edge]:
    for library in LIBRARIES:
        for path in sorted((root / library).rglob("*")):
            if path.suffix in (".cpp", ".h"):
                text = path.read_text(encoding="utf-8")
                for name in re.findall(r'^\s*#\s*include\s*"(.+)"', text, re.MULTILINE):
                    yield path.relative_to(root), Path(name)


def imports(root: Path) -> Iterator[Edge]:
    """The relative ones, also those within a function or only for the type checker."""
    for path in sorted((root / PYTHON_PACKAGE).rglob("*.py")):
        own = path.relative_to(root)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level > 0:
                for name in [node.module] if node.module else [each.name for each in node.names]:
                    yield own, own.parents[node.level - 1].joinpath(*name.split("."))


def module_of(root: Path, path: Path) -> tuple[str, ...]:
    stem = path.with_suffix("")
    return (stem / path.name if (root / stem).is_dir() else stem).parts


def circles(root: Path, edges: list[Edge]) -> Iterator[str]:
    """One for each folder that has any."""
    reasons: dict[tuple[str, ...], dict[tuple[str, str], Edge]] = defaultdict(dict)
    for edge in edges:
        user, used = (module_of(root, path) for path in edge)
        for depth, pair in enumerate(zip(user, used, strict=False)):
            if pair[0] != pair[1]:
                reasons[user[:depth]].setdefault(pair, edge)
                break
    for pairs in reasons.values():
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for first, second in pairs:
            sorter.add(second, first)
        try:
            sorter.prepare()
        except graphlib.CycleError as error:
            steps = (pairs[pair] for pair in pairwise(error.args[1]))
            yield "a circle:" + "".join(f"\n  {user} needs {used}" for user, used in steps)


def problems(root: Path) -> list[str]:
    edges = list(includes(root))
    upwards = [edge for edge in edges if edge[1].parts[0] not in below(edge[0].parts[0])]
    return [
        *(f"{user} includes {used}, which is not below it" for user, used in upwards),
        *circles(root, [*(edge for edge in edges if edge not in upwards), *imports(root)]),
    ]


if __name__ == "__main__":
    found = problems(Path(__file__).resolve().parent.parent)
    print("\n".join(found) or "no include runs upwards or in a circle")
    sys.exit(1 if found else 0)
