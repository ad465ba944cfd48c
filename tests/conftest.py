import pytest

from harness import Nncc


@pytest.fixture
def nncc(tmp_path, tmp_path_factory):
    return Nncc(tmp_path, tmp_path_factory.getbasetemp() / "cache")
