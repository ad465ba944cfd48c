"""Random graphs against ONNX Runtime. NNCC_TEST_SEED and NNCC_TEST_ROUNDS pick others."""

import os

import pytest

from harness import assert_agrees_with_onnx_runtime
from random_models import RandomModel

FIRST = int(os.environ.get("NNCC_TEST_SEED", "0"))
COUNT = int(os.environ.get("NNCC_TEST_ROUNDS", "60"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_graph(nncc, seed):
    made = RandomModel(seed)
    assert_agrees_with_onnx_runtime(nncc, made.model, made.inputs)
