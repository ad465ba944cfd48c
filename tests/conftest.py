import importlib
import os

import pytest

from harness import Nncc


@pytest.fixture
def nncc(tmp_path, tmp_path_factory):
    # The processes of a parallel run each have a folder, and share one kernel cache above those.
    own = tmp_path_factory.getbasetemp()
    return Nncc(tmp_path, (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")


@pytest.fixture
def api(nncc, monkeypatch):
    """The Python package, at work in the test's folder."""
    monkeypatch.chdir(nncc.folder)
    for name, value in nncc.environment.items():
        monkeypatch.setenv(name, value)
    return importlib.import_module("nncc")
