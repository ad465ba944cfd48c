"""Steps of arithmetic. A step takes a tensor and its shape, and gives a new one or None."""

import math

from .draft import highest, is_fixed, lowest

UNARY = [
    *("Abs", "Cos", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish"),
    *("Neg", "Relu", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"),
]
REDUCTIONS = ["ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"]


def unary(draft, x, shape):
    return draft.add(draft.pick(UNARY), [x], shape)


def binary(draft, x, shape):
    other = [1 if draft.chance(0.3) else size for size in shape][draft.between(0, 1) :]
    operands = [x, draft.operand(other)][:: draft.pick([1, -1])]
    return draft.add(draft.pick(["Add", "Sub", "Mul", "Max", "Min"]), operands, shape)


def where(draft, x, shape):
    # The condition is on an input, which both sides have to the bit.
    last = 1 if draft.label(shape[-1]) is None else shape[-1]
    condition = draft.add("Less", [draft.input([last]), draft.weight([])])
    return draft.add("Where", [condition, x, draft.operand(shape)], shape)


def with_epilogue(draft, x):
    """Up to two steps that can be fused into the kernel before them."""
    for _ in range(draft.between(0, 2)):
        x = draft.pick([unary, binary])(draft, x, list(draft.shapes[x]))
    return x


def reduce(draft, x, shape):
    axes = sorted({draft.axis(shape) for _ in range(2)})
    keeps = len(axes) == len(shape) or draft.chance(0.6)
    left = [1 if i in axes else size for i, size in enumerate(shape) if keeps or i not in axes]
    return draft.add(draft.pick(REDUCTIONS), [x, draft.constant(axes)], left, keepdims=keeps)


def along_axis(draft, x, shape):
    axis = draft.axis(shape)
    if draft.chance(0.3):
        return draft.add("CumSum", [x, draft.constant(axis)], shape)
    return draft.add(draft.pick(["Softmax", "LogSoftmax"]), [x], shape, axis=axis)


def normalize(draft, x, shape):
    if len(shape) > 2 and is_fixed(shape[1]) and draft.chance(0.5):
        operator, size = "InstanceNormalization", shape[1]
    else:
        operator, size = "LayerNormalization", shape[-1]
    if not is_fixed(size):
        return None
    return draft.add(operator, [x, draft.weight([size]), draft.weight([size])], shape, epsilon=0.1)


def project(draft, x, columns):
    *rows, depth = draft.shapes[x]
    return draft.add("MatMul", [x, draft.weight([depth, columns], depth**-0.5)], [*rows, columns])


def matmul(draft, x, shape):
    depth = shape[-1]
    batch = shape[:-2] if draft.chance(0.5) else []
    # Only an input can bring a new range.
    openness = 0 if None in map(draft.label, [*batch, depth]) else 0.15
    columns = depth if draft.chance(0.3) else draft.size(openness)
    right = [*batch, depth, columns]
    if is_fixed(depth) and is_fixed(columns):
        other = draft.operand(right, depth**-0.5)
    elif None not in map(draft.label, right):
        other = draft.input(right)
    elif len(shape) > 1:
        other = draft.transpose(x, [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
        columns = shape[-2]
    else:
        return None
    return with_epilogue(draft, draft.add("MatMul", [x, other], [*shape[:-1], columns]))


def attend(draft, queries, keys):
    """`keys` are the values too."""
    shape, rank = draft.shapes[queries], len(draft.shapes[queries])
    turned = draft.transpose(keys, [*range(rank - 2), rank - 1, rank - 2])
    scores = draft.add("MatMul", [queries, turned])
    scores = draft.add("Mul", [scores, draft.constant(0.5 / highest(shape[-1]) ** 0.5, "f")])
    if draft.chance(0.3):
        sizes = draft.join(draft.measure(queries, rank - 2), draft.measure(keys, rank - 2))
        lower = draft.add("Trilu", [draft.add("Expand", [draft.constant(1), sizes])], upper=0)
        visible = draft.add("Greater", [lower, draft.constant(0)])
        scores = draft.add("Where", [visible, scores, draft.constant(-math.inf, "f")])
    return draft.add("MatMul", [draft.add("Softmax", [scores]), keys], shape)


def attention(draft, x, shape):
    if len(shape) < 2 or highest(math.prod(shape[:-1]) * shape[-2]) > 500_000:
        return None
    if None not in map(draft.label, [*shape[:-2], shape[-1]]) and draft.chance(0.3):
        return attend(draft, x, draft.input([*shape[:-2], draft.size(0.5), shape[-1]]))
    projects = is_fixed(shape[-1]) and draft.chance(0.3)
    return attend(draft, project(draft, x, shape[-1]) if projects else x, x)


def window(draft, shape, dilates=True):
    """The attributes of one that fits every size of a picture, and the sizes that it leaves."""
    rank, keeps_sizes = len(shape) - 2, draft.chance(0.4)
    kernel, strides, dilations, pads, sizes = [], [], [], [0] * (2 * rank), []
    for axis, size in enumerate(shape[2:]):
        taps = draft.pick([1, 3, 3] if keeps_sizes else [1, 2, 3, 4])
        dilation = draft.pick([1, 1, 1, 2]) if dilates else 1
        reach = (taps - 1) * dilation
        before, after = (reach // 2 if keeps_sizes else draft.between(0, taps // 2) for _ in "ab")
        if lowest(size) + before + after <= reach:
            taps, reach, before, after = 1, 0, 0, 0
        kernel.append(taps)
        strides.append(1 if keeps_sizes else draft.pick([1, 2, 2, 3]))
        dilations.append(dilation)
        pads[axis], pads[rank + axis] = before, after
        sizes.append(
            size if keeps_sizes else (size + before + after - reach - 1) // strides[-1] + 1
        )
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}, sizes


def is_picture(shape):
    return 3 <= len(shape) <= 5 and is_fixed(shape[1]) and shape[1] <= 40


def plan_convolution(draft, shape):
    """Its attributes, and the shapes of its weights and of its result."""
    attributes, sizes = window(draft, shape)
    channels = shape[1]
    groups = draft.pick([1, 1, 1, channels, 2 if channels % 2 == 0 else 1])
    outputs = groups * draft.between(1, 2) if groups > 1 else draft.fixed_size()
    outputs = channels if draft.chance(0.3) else outputs
    filters = [outputs, channels // groups, *attributes["kernel_shape"]]
    return {"group": groups, **attributes}, filters, [shape[0], outputs, *sizes]


def convolution(draft, x, shape):
    if not is_picture(shape):
        return None
    attributes, filters, result = plan_convolution(draft, shape)
    weights = [draft.weight(filters, math.prod(filters[1:]) ** -0.5), draft.weight(filters[:1])]
    return with_epilogue(draft, draft.add("Conv", [x, *weights], result, **attributes))


def transposed_convolution(draft, x, shape):
    if not is_picture(shape) or len(shape) > 4:
        return None
    taps, stride, pad = draft.pick([(2, 2, 0), (3, 2, 1), (4, 2, 1), (3, 1, 1)])
    rank, outputs = len(shape) - 2, draft.fixed_size()
    weights = draft.weight([shape[1], outputs, *[taps] * rank], shape[1] ** -0.5)
    sizes = [(size - 1) * stride + taps - 2 * pad for size in shape[2:]]
    attributes = {"strides": [stride] * rank, "pads": [pad] * (2 * rank)}
    return draft.add("ConvTranspose", [x, weights], [shape[0], outputs, *sizes], **attributes)


def pool(draft, x, shape):
    if not is_picture(shape):
        return None
    attributes, sizes = window(draft, shape, dilates=False)
    operator = draft.pick(["MaxPool", "AveragePool"])
    return draft.add(operator, [x], [*shape[:2], *sizes], **attributes)


STEPS = {
    unary: 2,
    binary: 3,
    where: 1,
    reduce: 2,
    along_axis: 1,
    normalize: 1,
    matmul: 3,
    attention: 2,
    convolution: 5,
    transposed_convolution: 1,
    pool: 2,
}
