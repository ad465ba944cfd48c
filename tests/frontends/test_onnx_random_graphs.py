"""A slice of what `./dev hunt` tries, and a proof that its comparison can fail."""

import numpy as np
import pytest

from convolution_sweep import CASES, convolution_trial
from harness import floats, make_model, noise, parse_model
from random_models import random_trial
from sampling import mostly_long
from trials import Reference, Trial, cpu_of


@pytest.fixture
def cache(tmp_path_factory):
    return tmp_path_factory.getbasetemp() / "trial-cache"


@pytest.mark.parametrize("seed", mostly_long(range(60)))
def test_random_graph(tmp_path, cache, seed):
    random_trial(seed).check(cpu_of(seed), tmp_path, cache)


# The step has no factor in common with the numbers of CPUs, channels and windows.
@pytest.mark.parametrize("seed", mostly_long(range(0, len(CASES), 11)))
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


@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3", "x86-64-v4", "cortex-a72"])
@pytest.mark.parametrize("most", [3, 5, 9])
def test_open_columns_that_leave_one_lane_for_the_last_register(tmp_path, cache, cpu, most):
    def feed(columns):
        return {"x": noise(7, 4), "w": noise(4, columns), "d": noise(7, columns).astype("d")}

    graph = parse_model(
        """g (float[7, 4] x, float[4, n] w, double[7, n] d) => (double[7, n] y) {
             p = MatMul(x, w)  wide = Cast<to = 11>(p)  y = Add(wide, d) }"""
    ).graph
    Trial(graph, [feed(1), feed(most - 1), feed(most)], ["--dim", f"n=1..{most}"]).check(
        cpu, tmp_path, cache
    )
