import importlib

import pytest

from harness import Nncc


@pytest.fixture
def nncc(tmp_path, tmp_path_factory):
    return Nncc(tmp_path, tmp_path_factory.getbasetemp() / "cache")


@pytest.fixture
def api(nncc, monkeypatch):
    """The Python package, at work in the test's folder."""
    monkeypatch.chdir(nncc.folder)
    for name, value in nncc.environment.items():
        monkeypatch.setenv(name, value)
    return importlib.import_module("nncc")
