"""A slice of what `./dev hunt` tries, and a proof that its comparison can fail."""

import numpy as np
import pytest

from convolution_sweep import CASES, convolution_trial
from harness import floats, make_model
from random_models import random_trial
from trials import Reference, cpu_of


@pytest.fixture
def cache(tmp_path_factory):
    return tmp_path_factory.getbasetemp() / "trial-cache"


@pytest.mark.parametrize("seed", range(60))
def test_random_graph(tmp_path, cache, seed):
    random_trial(seed).check(cpu_of(seed), tmp_path, cache)


# The step has no factor in common with the numbers of CPUs, channels and windows.
@pytest.mark.parametrize("seed", range(0, len(CASES), 11))
def test_convolutions(tmp_path, cache, seed):
    convolution_trial(seed).check(cpu_of(seed), tmp_path, cache)


def test_the_comparison_allows_either_rounding_of_a_tie_and_little_else():
    feed = {"x": floats([2.5, 1.1])}
    graph = make_model(
        "q = QuantizeLinear(x, scale, zero)  y = DequantizeLinear(q, scale, zero)",
        feed,
        {"scale": floats(1), "zero": np.int8(0)},
        ["q", "y"],
    ).graph

    def check(integers, reals):
        got = {"q": np.int8(integers), "y": floats(reals)}
        Reference(graph, got).check(feed, got)

    check([2, 1], [2, 1])
    check([3, 1], [3, 1])
    for wrong in ([[2, 2]] * 2, [[3, 1], [2, 1]], [[2, 1], [2, 1.0002]], [[2, 1], [2, np.nan]]):
        with pytest.raises(AssertionError):
            check(*wrong)
