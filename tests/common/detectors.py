"""A detector whose right answer is known."""

import numpy as np

from harness import floats, parse_model


def finder_of_red(side):
    """Takes colours from 0 to 1, and gives one row of YOLO's table: the box around all red."""
    return parse_model(
        f"""g (float[1, 3, {side}, {side}] images) => (output0) {{
          redness = Conv(images, mix)  is_red = Greater(redness, half)
          mask = Cast<to = 1>(is_red)
          columns = ReduceMax(mask, down)  rows = ReduceMax<keepdims = 0>(mask, across)
          turned = Unsqueeze(rows, down)  both = Concat<axis = 2>(columns, turned)
          ends = Mul(both, positions)  last = ReduceMax<keepdims = 0>(ends, across)
          backwards = Mul(both, reversed)  rest = ReduceMax<keepdims = 0>(backwards, across)
          first = Sub(side, rest)  score = ReduceMax<keepdims = 0>(columns, across)
          output0 = Concat<axis = 2>(first, last, score, label)
        }}""",
        mix=floats([1, -1, 0]).reshape(1, 3, 1, 1),
        half=floats(0.5),
        down=[2],
        across=[3],
        positions=floats(np.arange(1, side + 1)),
        reversed=floats(np.arange(side, 0, -1)),
        side=floats(side),
        label=floats([[[0]]]),
    )
