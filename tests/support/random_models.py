"""Random valid ONNX graphs. Each step reads any earlier tensors, so many have several readers."""

import numpy as np
import onnx

from harness import declare

MOST_ELEMENTS = 20_000
UNARY = ["Abs", "Erf", "HardSwish", "Neg", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"]
REDUCTIONS = ["ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"]


class RandomModel:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.inputs, self.shapes = [], [], {}, {}
        self.add_input(self.sizes(self.between(2, 4)))
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        count = self.between(3, 12)
        while len(self.nodes) < count:
            names = [
                name
                for name, shape in self.shapes.items()
                if shape and np.prod(shape) <= MOST_ELEMENTS
            ]
            names = names or list(self.inputs)[:1]
            x = names[-1] if self.chance(0.6) else self.pick(names)
            self.pick(steps)(x, list(self.shapes[x]))
        read = {name for node in self.nodes for name in node.input}
        results = [name for name in self.shapes if name not in self.inputs]
        graph = onnx.helper.make_graph(
            self.nodes,
            "random",
            [declare(name, array) for name, array in self.inputs.items()],
            [
                declare(name, np.empty(self.shapes[name], "f"))
                for name in results
                if name not in read or self.chance(0.1)
            ],
            self.weights,
        )
        opsets = [onnx.helper.make_opsetid("", 18)]
        self.model = onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets)

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def sizes(self, rank):
        return [self.pick([1, 2, 3, 4, 5, 7, 8, 9, 12, 17]) for _ in range(rank)]

    def add_input(self, shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.random.standard_normal(shape).astype("f")
        self.shapes[name] = list(shape)
        return name

    def constant(self, values, dtype=np.int64):
        name = f"w{len(self.weights)}"
        self.weights.append(onnx.numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def noise(self, shape, scale=1.0):
        return self.constant(scale * self.random.standard_normal(shape), "f")

    def operand(self, shape, scale=1.0):
        """An earlier tensor, a new input or a weight."""
        earlier = [name for name in self.shapes if self.shapes[name] == list(shape)]
        if earlier and self.chance(0.6):
            return self.pick(earlier)
        return self.add_input(shape) if self.chance(0.4) else self.noise(shape, scale)

    def add(self, operator, inputs, shape, **attributes):
        """With no shape, the result is not a float tensor that later steps can read."""
        name = f"t{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        if shape is not None:
            self.shapes[name] = [int(size) for size in shape]
        return name

    def axis(self, shape):
        return self.between(0, len(shape) - 1)

    def step_unary(self, x, shape):
        self.add(self.pick(UNARY), [x], shape)

    def step_binary(self, x, shape):
        other = [1 if self.chance(0.3) else size for size in shape][self.between(0, 1) :]
        operands = [x, self.operand(other)][:: self.pick([1, -1])]
        self.add(self.pick(["Add", "Sub", "Mul", "Max", "Min"]), operands, shape)

    def step_where(self, x, shape):
        condition = self.add("Less", [self.add_input(shape[-1:]), self.noise([])], None)
        self.add("Where", [condition, x, self.operand(shape)], shape)

    def step_expand(self, x, shape):
        wanted = [self.between(1, 3) if size == 1 else size for size in shape]
        self.add("Expand", [x, self.constant(wanted)], wanted)

    def step_transpose(self, x, shape):
        order = self.random.permutation(len(shape)).tolist()
        self.add("Transpose", [x], [shape[axis] for axis in order], perm=order)

    def step_reshape(self, x, shape):
        rest, wanted = int(np.prod(shape)), []
        for _ in range(self.between(0, 3)):
            wanted.append(self.pick([size for size in range(1, 20) if rest % size == 0]))
            rest //= wanted[-1]
        wanted.insert(self.between(0, len(wanted)), rest)
        self.add("Reshape", [x, self.constant(wanted)], wanted)

    def step_slice(self, x, shape):
        axis, step = self.axis(shape), self.pick([1, 1, 2, -1])
        start = self.between(0, shape[axis] - 1)
        shape[axis] = len(range(shape[axis])[start::step])
        bounds = ([start], [step * 10**9], [axis], [step])
        self.add("Slice", [x, *map(self.constant, bounds)], shape)

    def step_concat(self, x, shape):
        axis, other = self.axis(shape), self.operand(shape)
        shape[axis] *= 2
        self.add("Concat", [x, other][:: self.pick([1, -1])], shape, axis=axis)

    def step_pad(self, x, shape):
        pads = [self.between(0, min(size - 1, 2)) for size in shape * 2]
        padded = np.add(shape, np.reshape(pads, (2, -1)).sum(0))
        mode = self.pick(["constant", "edge", "reflect"])
        self.add("Pad", [x, self.constant(pads)], padded, mode=mode)

    def step_gather(self, x, shape):
        axis = self.axis(shape)
        indices = self.random.integers(-shape[axis], shape[axis], self.between(1, 5))
        shape[axis] = len(indices)
        self.add("Gather", [x, self.constant(indices)], shape, axis=axis)

    def step_reduce(self, x, shape):
        axes = sorted({self.axis(shape) for _ in range(2)})
        keeps = len(axes) == len(shape) or self.chance(0.6)
        left = [1 if i in axes else size for i, size in enumerate(shape) if keeps or i not in axes]
        self.add(self.pick(REDUCTIONS), [x, self.constant(axes)], left, keepdims=keeps)

    def step_along_axis(self, x, shape):
        if self.chance(0.3):
            self.add("CumSum", [x, self.constant(self.axis(shape))], shape)
        else:
            self.add(self.pick(["Softmax", "LogSoftmax"]), [x], shape, axis=self.axis(shape))

    def step_normalize(self, x, shape):
        weights = [self.noise(shape[-1:]), self.noise(shape[-1:])]
        self.add("LayerNormalization", [x, *weights], shape, epsilon=0.1)

    def step_matmul(self, x, shape):
        batch = shape[:-2] if self.chance(0.5) else []
        right = [*batch, shape[-1], *self.sizes(1)]
        return self.add(
            "MatMul", [x, self.operand(right, shape[-1] ** -0.5)], [*shape[:-1], right[-1]]
        )

    def step_attention(self, x, shape):
        scores = self.step_matmul(x, shape)
        if self.chance(0.5):
            self.step_binary(scores, self.shapes[scores])
            scores = self.nodes[-1].output[0]
        self.step_matmul(self.add("Softmax", [scores], self.shapes[scores]), self.shapes[scores])

    def window(self, shape):
        kernel = [self.between(1, min(size, 4)) for size in shape[2:]]
        strides = [self.pick([1, 1, 2, 3]) for _ in kernel]
        pads = [self.between(0, size // 2) for size in kernel * 2]
        padded = np.add(shape[2:], np.reshape(pads, (2, -1)).sum(0))
        sizes = (padded - kernel) // strides + 1
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}, sizes.tolist()

    def step_conv(self, x, shape):
        if len(shape) < 3 or shape[1] > 64:
            return
        window, sizes = self.window(shape)
        groups = self.pick([1, 1, shape[1]])
        outputs = groups * (self.between(1, 2) if groups > 1 else self.sizes(1)[0])
        filters = [outputs, shape[1] // groups, *window["kernel_shape"]]
        weights = [self.noise(filters, np.prod(filters[1:]) ** -0.5), self.noise([outputs])]
        self.add("Conv", [x, *weights], [shape[0], outputs, *sizes], group=groups, **window)

    def step_pool(self, x, shape):
        if len(shape) >= 3:
            window, sizes = self.window(shape)
            self.add(self.pick(["MaxPool", "AveragePool"]), [x], [*shape[:2], *sizes], **window)
