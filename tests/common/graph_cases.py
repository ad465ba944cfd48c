"""Puts cases into one GraphDef, with all the attributes that TensorFlow itself would demand.

An Op's `types` names the attribute that holds each operand's type, with "-" for none, and is "T" by
default. Its `functions` go into the graph's library.
"""

import numpy as np

from graph_defs import const, graph_text, node, placeholder, type_name
from harness import as_array
from operator_cases import Op, Output

# The last versions of GraphDef that may hold these.
RETIRED = {"BatchNormWithGlobalNormalization": 8, "TopK": 6}


def element_type(operand):
    """An Op that takes another's result states its own types, unless they are float."""
    return np.float32 if isinstance(operand, Op | Output) else as_array(operand).dtype


class Graph:
    """Nodes are named after their operators, so that a failure says which it was."""

    def __init__(self, cases):
        self.parts, self.feeds, self.expected, self.operators = [], {}, {}, set()
        self.names = {}
        for case in cases:
            for index, value in enumerate(case.expected):
                if value is not None:
                    array = as_array(value)
                    narrowed = array.astype(np.float32) if array.dtype.kind == "f" else array
                    self.expected[self.add(case.op.output(index))] = narrowed

    def add(self, operand):
        """Returns the name of its tensor."""
        if isinstance(operand, Output):
            return self.add(operand.op) + (f":{operand.index}" if operand.index else "")
        if id(operand) not in self.names:
            stem = operand.name.lstrip("_") if isinstance(operand, Op) else "operand"
            # The name comes first, since a loop leads back to its own nodes.
            name = self.names[id(operand)] = f"{stem}_{len(self.names)}"
            if isinstance(operand, Op):
                self.add_node(name, operand)
            elif isinstance(operand, np.ndarray):
                self.feeds[name] = operand
                self.parts.append(placeholder(name, operand.shape, type_name(operand.dtype)))
            else:
                self.parts.append(const(name, operand))
        return self.names[id(operand)]

    def add_node(self, name, op):
        attributes = dict(op.attributes)
        self.parts += attributes.pop("functions", [])
        for key, operand in zip(attributes.pop("types", "T").split(), op.operands, strict=False):
            if key != "-":
                attributes.setdefault(key, element_type(operand))
        inputs = [self.add(operand) for operand in op.operands]
        self.parts.append(node(name, op.name, *inputs, **attributes))
        self.operators.add(op.name)

    def text(self):
        producer = min(RETIRED.get(name, 27) for name in self.operators)
        return graph_text(*self.parts, producer=producer)
