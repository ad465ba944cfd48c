"""The check of the layout finds what it is there to find."""

import pytest

from check_includes import problems


def tree(root, files):
    """`files` gives what each includes, or for Python what it imports."""
    for name, needed in files.items():
        line = "from . import {}\n" if name.endswith(".py") else '#include "{}"\n'
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(map(line.format, needed)))
    return root


def test_includes_may_run_down_through_several_libraries(tmp_path):
    files = {
        "driver/main.cpp": ["support/text.h", "codegen/header.h"],
        "codegen/header.cpp": ["codegen/header.h", "codegen/header/parts.h"],
        "codegen/header/parts.h": ["codegen/header.h"],
    }
    assert problems(tree(tmp_path, files)) == []


@pytest.mark.parametrize(
    ("user", "used"),
    [("compiler/ir/graph.h", "schedules/plan.h"), ("schedules/plan.h", "frontends/model.h")],
)
def test_an_include_may_not_run_upwards_or_sideways(tmp_path, user, used):
    found = problems(tree(tmp_path, {user: [used]}))
    assert found == [f"{user} includes {used}, which is not below it"]


@pytest.mark.parametrize(
    "files",
    [
        {"tuner/a.cpp": ["tuner/b.h"], "tuner/b.cpp": ["tuner/c.h"], "tuner/c.h": ["tuner/a.h"]},
        {"compiler/ir/a.h": ["compiler/te/b.h"], "compiler/te/c.cpp": ["compiler/ir/d.h"]},
        {"python/nncc/a.py": ["b"], "python/nncc/b.py": ["a"]},
    ],
    ids=["modules", "folders", "python"],
)
def test_a_circle_is_shown_with_each_of_its_steps(tmp_path, files):
    (found,) = problems(tree(tmp_path, files))
    assert found.startswith("a circle:")
    assert all(f"{name} needs" in found for name in files)
