"""Every example in the README and the docs. Those that need PyTorch are among the frameworks'."""

import pytest

from doc_examples import Examples, blocks_of


@pytest.mark.parametrize("block", [b for b in blocks_of() if not b.needs_framework()], ids=str)
def test_an_example_runs(nncc, block):
    Examples(nncc).run(block)
