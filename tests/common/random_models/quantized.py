"""Steps in the QDQ form.

Two right results may round to different integers. So a run of layers either has scales that are
powers of two, with which all its arithmetic is exact, or gives out the integers of each layer. The
comparison then checks how those were rounded, and has the reference go on from them.
"""

import math

import numpy as np

from .draft import is_fixed
from .layers import is_picture, plan_convolution, window


class QuantizedRun:
    def __init__(self, draft):
        self.draft = draft
        self.is_exact = draft.chance(0.5)
        self.dtype = draft.pick([np.int8, np.uint8])
        self.scale = None

    def scales_near(self, wanted, count=()):
        exponents = math.log2(wanted) + self.draft.random.uniform(-0.7, 0.7, count)
        return np.asarray(2 ** (np.round(exponents) if self.is_exact else exponents), "f")

    def round_trip(self, x, shape, gives_out):
        draft = self.draft
        if self.scale is None or draft.chance(0.8):
            self.scale = self.scales_near(1 / 32)
            zero = np.iinfo(self.dtype).min + draft.pick([0, 128, draft.between(90, 160)])
            self.encoding = [draft.constant(self.scale, "f"), draft.constant(zero, self.dtype)]
        integers = draft.add("QuantizeLinear", [x, *self.encoding])
        if gives_out:
            draft.kept.append(integers)
        return draft.add("DequantizeLinear", [integers, *self.encoding], shape)

    def weights(self, shape, axis):
        """The weights and the bias of a product whose outputs are along `axis`."""
        draft, outputs = self.draft, shape[axis]
        most = draft.pick([63, 127])
        terms = math.prod(shape) / outputs
        scales = self.scales_near(1 / (most * terms**0.5), draft.pick([(), (outputs,)]))

        def stored(integers, dtype, steps, along):
            operands = [draft.constant(integers, dtype), draft.constant(steps, "f")]
            return draft.add("DequantizeLinear", operands, axis=along)

        return (
            stored(draft.random.integers(-most, most + 1, shape), np.int8, scales, axis),
            stored(draft.random.integers(-999, 999, outputs), np.int32, self.scale * scales, 0),
        )

    def rectified(self, x):
        return self.draft.add("Relu", [x]) if self.draft.chance(0.5) else x

    def convolution(self, x, shape):
        attributes, filters, result = plan_convolution(self.draft, shape)
        sums = self.draft.add("Conv", [x, *self.weights(filters, 0)], **attributes)
        return self.rectified(sums), result

    def matmul(self, x, shape):
        columns = self.draft.fixed_size()
        weights, bias = self.weights([shape[-1], columns], 1)
        sums = self.draft.add("Add", [self.draft.add("MatMul", [x, weights]), bias])
        return self.rectified(sums), [*shape[:-1], columns]

    def pool(self, x, shape):
        attributes, sizes = window(self.draft, shape, dilates=False)
        operator = "MaxPool" if self.is_exact else self.draft.pick(["MaxPool", "AveragePool"])
        return self.draft.add(operator, [x], **attributes), [*shape[:2], *sizes]

    def combine(self, x, shape):
        other = self.round_trip(self.draft.add("Neg", [x]), None, not self.is_exact)
        return self.draft.add(self.draft.pick(["Add", "Sub", "Mul"]), [x, other]), shape

    def curve(self, x, shape):
        return self.draft.add(self.draft.pick(["Sigmoid", "HardSwish", "Softmax"]), [x]), shape

    def layers_for(self, shape):
        layers = [self.combine] if self.is_exact else [self.combine, self.curve]
        if is_picture(shape):
            layers += [self.convolution] * 4 + [self.pool]
        if is_fixed(shape[-1]) and shape[-1] <= 200:
            layers += [self.matmul] * 2
        return layers


def quantized_layers(draft, x, shape):
    run = QuantizedRun(draft)
    x = run.round_trip(x, shape, x not in draft.inputs or x in draft.images)
    for _ in range(draft.between(1, 2)):
        result, shape = draft.pick(run.layers_for(shape))(x, shape)
        x = run.round_trip(result, shape, not run.is_exact)
    return x


STEPS = {quantized_layers: 6}
