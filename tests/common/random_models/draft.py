"""A graph under construction, with the random choices that shape it."""

import math
from contextlib import contextmanager

import numpy as np
import onnx

MOST_RANGES = 4
MOST_ELEMENTS = 30_000

# A size is an int, or else an array with an axis for each range, which holds its value for every
# choice of those. So what is asked of a size is answered for all runs that a build allows.


def is_fixed(size):
    return isinstance(size, int)


def lowest(size):
    return int(np.min(size))


def highest(size):
    return int(np.max(size))


def same_shape(first, second):
    return len(first) == len(second) and all(
        is_fixed(a) == is_fixed(b) and np.all(a == b) for a, b in zip(first, second, strict=True)
    )


class Draft:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.flags = [], [], []
        self.ranges = {}
        # The shape of each input, and what makes its data from sizes.
        self.inputs = {}
        # The float tensors that steps may read.
        self.shapes = {}
        # Outputs beside the tensors that nothing reads.
        self.kept = []
        # For an image input: what turns its pixels into the floats that the graph declares.
        self.images = {}
        self.depth = 0
        self._names = 0

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def pick_by_weight(self, weights):
        shares = np.array(list(weights.values()))
        return list(weights)[self.random.choice(len(shares), p=shares / shares.sum())]

    def axis(self, shape):
        return self.between(0, len(shape) - 1)

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def fixed_size(self):
        return self.pick([1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17])

    def new_range(self, least, most):
        shape = [1] * MOST_RANGES
        shape[len(self.ranges)] = -1
        name = self.name("n")
        self.ranges[name] = np.arange(least, most + 1).reshape(shape)
        typical = f":{self.between(max(least, 1), most)}" if self.chance(0.3) else ""
        self.flags += ["--dim", f"{name}={least}..{most}{typical}"]
        return self.ranges[name]

    def size(self, openness, least=1, span=20):
        """A range with a probability of `openness`."""
        if len(self.ranges) == MOST_RANGES or not self.chance(openness):
            return max(self.fixed_size(), least)
        least += self.pick([0, 0, 1, 3, 7]) if span > 4 else 0
        return self.new_range(least, least + self.between(1, span))

    def label(self, size):
        """As an input would declare it, or None if it cannot."""
        if is_fixed(size):
            return size
        return next((name for name, values in self.ranges.items() if values is size), None)

    def noise(self, shape):
        return np.asarray(self.random.standard_normal(shape), "f")

    def input(self, shape, make=None):
        """Unless `make` is given, it is noise that steps may read."""
        name = self.name("x")
        self.inputs[name] = (list(shape), make or self.noise)
        if make is None:
            self.shapes[name] = list(shape)
        return name

    def constant(self, values, dtype=np.int64):
        name = self.name("w")
        self.weights.append(onnx.numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def weight(self, shape, scale=1.0):
        return self.constant(scale * self.noise(shape), "f")

    def operand(self, shape, scale=1.0):
        """An earlier tensor, a new input, or a weight that has a size of 1 for each open one."""
        earlier = [name for name, other in self.shapes.items() if same_shape(shape, other)]
        if earlier and self.chance(0.6):
            return self.pick(earlier)
        if None not in map(self.label, shape) and self.chance(0.4):
            return self.input(shape)
        return self.weight([size if is_fixed(size) else 1 for size in shape], scale)

    def add(self, operator, inputs, shape=None, **attributes):
        """With no shape, the result is not a float tensor that later steps can read."""
        return self.add_several(operator, inputs, [shape], **attributes)[0]

    def add_several(self, operator, inputs, shapes, **attributes):
        names = [self.name("t") for _ in shapes]
        self.nodes.append(onnx.helper.make_node(operator, inputs, names, **attributes))
        for name, shape in zip(names, shapes, strict=True):
            if shape is not None:
                self.shapes[name] = list(shape)
        return names

    def measure(self, x, axis):
        """One size of a tensor, as a list of one integer."""
        return self.add("Shape", [x], start=axis, end=axis + 1)

    def compute(self, operator, *operands):
        """On such lists, and on numbers."""
        return self.add(operator, list(map(self._as_list, operands)))

    def join(self, *parts):
        return self.add("Concat", list(map(self._as_list, parts)), axis=0)

    def _as_list(self, part):
        return part if isinstance(part, str) else self.constant([part])

    def scalar(self, single):
        return self.add("Squeeze", [single, self.constant([0])])

    def transpose(self, x, order):
        return self.add("Transpose", [x], [self.shapes[x][axis] for axis in order], perm=order)

    def attempt(self, step, x, keeps_shape=False):
        """The result of a step. If it has none, or one that does not suit, it leaves no trace."""
        shape = self.shapes[x]
        lists = [self.nodes, self.flags, self.kept]
        tables = [self.shapes, self.inputs, self.ranges]
        before = [part.copy() for part in lists + tables]
        result = step(self, x, list(shape))
        if result is not None:
            made = self.shapes[result]
            is_small = len(made) <= 6 and highest(math.prod(made)) <= MOST_ELEMENTS
            if made and is_small and (not keeps_shape or same_shape(made, shape)):
                return result
        self.nodes, self.flags, self.kept, self.shapes, self.inputs, self.ranges = before
        return None

    @contextmanager
    def subgraph(self):
        """What is added within can read all earlier tensors, and is forgotten afterwards."""
        outer = self.nodes, self.shapes
        self.nodes, self.shapes = [], dict(self.shapes)
        self.depth += 1
        yield
        self.depth -= 1
        self.nodes, self.shapes = outer

    def body(self, inputs, outputs, scalars=None):
        """Of the current subgraph. `scalars` has the types of those ports that are no floats."""

        def declare(name, like):
            if like not in self.shapes:
                return onnx.helper.make_tensor_value_info(name, scalars[like], [])
            open_sizes = [None] * len(self.shapes[like])
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, open_sizes)

        results = [declare(self.add("Identity", [name]), name) for name in outputs]
        given = [declare(name, name) for name in inputs]
        return onnx.helper.make_graph(self.nodes, self.name("g"), given, results)
