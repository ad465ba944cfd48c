"""Splits a family of similar cases between `./dev test` and `./dev test-long`."""

import pytest


def mostly_long(cases, name=str):
    """As pytest's parameters, of which the quick run takes the first and every third after it."""
    return [
        pytest.param(case, id=name(case), marks=[pytest.mark.long] if index % 3 else [])
        for index, case in enumerate(cases)
    ]
