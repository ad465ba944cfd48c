"""Puts cases into one TFLite file.

An Op's `kind` names the table of its options, and `results` has the type of each output, or its
fields; the default is one float. `custom` holds a custom operator's options. Among the operands, a
dict is a tensor's fields, and None is one that is left out.
"""

from typing import NamedTuple

import numpy as np

from harness import as_array
from lite_models import TYPES, save_model
from operator_cases import Op, Output


class Function(NamedTuple):
    """An option that is a subgraph. The arrays in `arguments` only give shapes and types."""

    arguments: list
    results: list


def typed(dtype):
    return {"type": TYPES[np.dtype(dtype).name]}


class Subgraph:
    """Tensors are named after their operators, so that a failure says which it was."""

    def __init__(self, results, arguments=(), functions=None):
        self.tensors, self.operators, self.feeds, self.numbers = [], [], {}, {}
        self.functions = [] if functions is None else functions
        for argument in arguments:
            self.add(argument)
        self.outputs = [number for result in results for number in self.add(result)]

    def add(self, operand):
        """Returns the numbers of its tensors."""
        if operand is None:
            return [-1]
        if isinstance(operand, Output):
            return [self.add(operand.op)[operand.index]]
        if id(operand) not in self.numbers:
            is_op = isinstance(operand, Op)
            self.numbers[id(operand)] = (self.add_operator if is_op else self.add_source)(operand)
        return self.numbers[id(operand)]

    def add_tensor(self, stem, fields):
        self.tensors.append({"name": f"{stem}_{len(self.tensors)}"} | fields)
        return len(self.tensors) - 1

    def add_source(self, operand):
        if isinstance(operand, np.ndarray):
            number = self.add_tensor("input", {"shape": operand.shape} | typed(operand.dtype))
            self.feeds[number] = operand
            return [number]
        fields = operand if isinstance(operand, dict) else {"data": as_array(operand)}
        return [self.add_tensor("stored", fields)]

    def add_function(self, function):
        self.functions.append(Subgraph(function.results, function.arguments, self.functions))
        return len(self.functions)

    def add_operator(self, op):
        options = {
            key: self.add_function(value) if isinstance(value, Function) else value
            for key, value in op.attributes.items()
        }
        inputs = [self.add(operand)[0] for operand in op.operands]
        outputs = [
            self.add_tensor(op.name, result if isinstance(result, dict) else typed(result))
            for result in options.pop("results", [np.float32])
        ]
        fields = {"inputs": inputs, "outputs": outputs}
        if "custom" in options:
            fields["custom_options"] = list(options.pop("custom"))
        if options:
            prefix = "second_" if options["kind"] == "CompositeOptions" else ""
            fields |= {f"{prefix}options_type": options.pop("kind"), f"{prefix}options": options}
        self.operators.append((op.name, fields))
        return outputs

    def names(self, numbers):
        return [self.tensors[number]["name"] for number in numbers]

    def parts(self):
        return self.tensors, self.operators, list(self.feeds), self.outputs

    def save(self, nncc):
        functions = [function.parts() for function in self.functions]
        return nncc.folder / save_model(nncc, *self.parts(), functions)
