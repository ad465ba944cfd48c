"""TFLite's loops, recurrent layers, variables and detection, against LiteRT over several runs."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

from harness import assert_matches, floats, noise
from lite_models import TYPES, run_in_litert, save_model

BATCH, STEPS, FEATURES, UNITS = 2, 5, 7, 9


def compare(api, nncc, path, feeds):
    compiled = api.compile(nncc.folder / path)
    for _ in range(2):
        lite = Interpreter(
            str(nncc.folder / path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        lite.allocate_tensors()
        for feed in feeds:
            for details, values in zip(lite.get_input_details(), feed, strict=True):
                lite.set_tensor(details["index"], values)
            lite.invoke()
            got = compiled(*feed)
            all_got = got if isinstance(got, tuple) else [got]
            for ours, details in zip(all_got, lite.get_output_details(), strict=True):
                assert_matches(ours, lite.get_tensor(details["index"]))
        compiled.reset()


def operator(name, inputs, outputs, kind=None, **options):
    fields = {"inputs": inputs, "outputs": outputs}
    return name, fields | ({"options_type": kind, "options": options} if kind else {})


class Layer:
    """One recurrent operator. Its methods return the numbers of new tensors."""

    def __init__(self, *shape):
        self.shape, self.tensors = shape, [{"shape": shape}]

    def add(self, **tensor):
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def weights(self, *shape):
        return self.add(data=noise(*shape, seed=len(self.tensors)) / 3)

    def state(self, size=UNITS):
        return self.add(shape=[BATCH, size], is_variable=True)

    def rnn(self):
        shapes = [(UNITS, FEATURES), (UNITS, UNITS), (UNITS,)]
        return [*(self.weights(*shape) for shape in shapes), self.state()]

    def gates(self, first, *shape):
        return [-1] * first + [self.weights(*shape) for _ in range(first, 4)]

    def lstm(self, first=0, has_peepholes=False, projected=0):
        peepholes = self.gates(first, UNITS)[:3] if has_peepholes else [-1] * 3
        projection = [self.weights(projected, UNITS), self.weights(projected)] if projected else []
        return [
            *self.gates(first, UNITS, FEATURES),
            *self.gates(first, UNITS, projected or UNITS),
            *peepholes,
            *self.gates(first, UNITS),
            *(projection or [-1, -1]),
        ]

    def check(self, api, nncc, name, inputs, kind, results=1, **options):
        outputs = [self.add(shape=[]) for _ in range(results)]
        layer = operator(name, [0, *inputs], outputs, kind, activation="TANH", **options)
        path = save_model(nncc, self.tensors, [layer], outputs=outputs)
        compare(api, nncc, path, [[noise(*self.shape, seed=seed)] for seed in range(4)])


def sequence(time_major):
    return Layer(STEPS, BATCH, FEATURES) if time_major else Layer(BATCH, STEPS, FEATURES)


@pytest.mark.parametrize(
    ("time_major", "first", "has_peepholes", "projected", "is_normalized"),
    [(False, 0, False, 0, False), (True, 1, True, 4, False), (False, 0, True, 4, True)],
)
def test_sequence_lstm(api, nncc, time_major, first, has_peepholes, projected, is_normalized):
    layer = sequence(time_major)
    inputs = [
        *layer.lstm(first, has_peepholes, projected),
        layer.state(projected or UNITS),
        layer.state(),
    ]
    inputs += layer.gates(first, UNITS) if is_normalized else []
    options = {"time_major": time_major, "cell_clip": 0.8, "projection_clip": 0.6}
    layer.check(api, nncc, "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, "SequenceLstmOptions", **options)


def test_one_step_of_an_lstm(api, nncc):
    layer = Layer(BATCH, FEATURES)
    layer.check(api, nncc, "LSTM", [*layer.lstm(), layer.state(), layer.state()], "LstmOptions")


@pytest.mark.parametrize("merges", [False, True])
def test_bidirectional_lstm(api, nncc, merges):
    layer = sequence(merges)
    inputs = [*layer.lstm(), *layer.lstm(), *(layer.state() for _ in range(4)), *[-1] * 9]
    options = {"results": 1 if merges else 2, "merge_outputs": merges, "time_major": merges}
    layer.check(
        api, nncc, "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, "BidirectionalLstmOptions", **options
    )


def test_rnn(api, nncc):
    layer = Layer(BATCH, FEATURES)
    layer.check(api, nncc, "RNN", layer.rnn(), "RnnOptions")
    layer = sequence(False)
    layer.check(api, nncc, "UNIDIRECTIONAL_SEQUENCE_RNN", layer.rnn(), "SequenceRnnOptions")
    layer = sequence(False)
    inputs = [*layer.rnn(), *layer.rnn(), -1, -1, -1]
    layer.check(api, nncc, "BIDIRECTIONAL_SEQUENCE_RNN", inputs, "BidirectionalRnnOptions", 2)


def test_svdf(api, nncc):
    layer, filters, memory = Layer(BATCH, FEATURES), 2 * UNITS, 3
    inputs = [
        layer.weights(filters, FEATURES),
        layer.weights(filters, memory),
        layer.weights(UNITS),
    ]
    layer.check(api, nncc, "SVDF", [*inputs, layer.state(filters * memory)], "SvdfOptions", rank=2)


def quantized(values, dtype, scale=None):
    scale = scale or np.abs(values).max() / np.iinfo(dtype).max
    return {"data": np.round(values / scale).astype(dtype), **encoded(dtype, scale)}


def encoded(dtype, scale, zero=0):
    return {"type": TYPES[dtype], "quantization": {"scale": [float(scale)], "zero_point": [zero]}}


def test_a_quantized_lstm_does_not_drift(nncc):
    """LiteRT rounds within each gate too."""
    shape, hidden = [BATCH, 200, FEATURES], encoded("int8", 1 / 128)
    layer = Layer(*shape)
    layer.tensors[0] |= encoded("int8", 0.02, 5)
    inputs = layer.lstm()
    for index in inputs[:8]:
        layer.tensors[index] = quantized(layer.tensors[index]["data"], "int8")
    for weights, bias in zip(inputs[:4], inputs[11:15], strict=True):
        step = 0.02 * layer.tensors[weights]["quantization"]["scale"][0]
        layer.tensors[bias] = quantized(layer.tensors[bias]["data"], "int32", step)
    for state in (hidden, encoded("int16", 2**-11)):
        inputs.append(layer.add(shape=[BATCH, UNITS], is_variable=True, **state))
    within = [layer.add(shape=[], **hidden) for _ in range(5)]
    output = layer.add(shape=[], **hidden)
    name, fields = operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [0, *inputs],
        [output],
        "SequenceLstmOptions",
        activation="TANH",
    )
    path = save_model(nncc, layer.tensors, [(name, fields | {"unread_intermediates": within})])
    feeds = {"t0": (noise(*shape) * 40).clip(-128, 127).astype(np.int8)}
    got = nncc.run(path, feeds)[f"t{output}"]
    expected = run_in_litert(nncc.folder / path, feeds)[f"t{output}"]
    assert len(np.unique(expected)) > 100
    assert np.abs(got.astype(int) - expected).max() <= 1


VECTOR, COUNT = {"shape": [4]}, {"shape": [], "type": TYPES["int32"]}
TRUTH = {"shape": [], "type": TYPES["bool"]}


def test_while_with_an_if_in_it(api, nncc):
    one, two = ({"data": np.array(value, np.int32)} for value in (1, 2))
    loop = operator("WHILE", [0, 1], [2, 3], "WhileOptions", unread_condition=1, unread_body=2)
    body = [
        operator("SUB", [0, 2], [3], "Sub"),
        operator("LESS", [4, 0], [5]),
        operator("IF", [5, 1], [6], "IfOptions", unread_then=3, unread_else=4),
    ]
    functions = [
        ([COUNT, VECTOR, one, TRUTH], [operator("GREATER_EQUAL", [0, 2], [3])], [0, 1], [3]),
        ([COUNT, VECTOR, one, COUNT, two, TRUTH, VECTOR], body, [0, 1], [3, 6]),
        ([VECTOR, VECTOR], [operator("COS", [0], [1])], [0], [1]),
        ([VECTOR, VECTOR], [operator("ADD", [0, 0], [1], "Add")], [0], [1]),
    ]
    path = save_model(nncc, [COUNT, VECTOR] * 2, [loop], [0, 1], functions=functions)
    compare(api, nncc, path, [[np.array(n, np.int32), noise(4)] for n in (0, 1, 5)])


def test_a_resource_variable_is_state(api, nncc):
    handle = {"shape": [], "type": 13}
    name = operator("VAR_HANDLE", [], [1], "VariableOptions", unread_container="", unread_name="v")
    assign = operator("ASSIGN_VARIABLE", [1, 0], [])
    operators = [
        operator("CALL_ONCE", [], [], "CallOnceOptions", unread_subgraph=1),
        name,
        operator("READ_VARIABLE", [1], [2]),
        operator("SUB", [0, 2], [3], "Sub"),
        assign,
    ]
    start = ([{"data": floats([1, 2, 3, 4])}, handle], [name, assign], [], [])
    path = save_model(nncc, [VECTOR, handle, VECTOR, VECTOR], operators, functions=[start])
    compare(api, nncc, path, [[noise(4, seed=seed)] for seed in range(3)])


@pytest.mark.parametrize("is_regular", [False, True])
def test_detection(api, nncc, is_regular):
    options = {
        "max_detections": 6,
        "max_classes_per_detection": 1,
        "detections_per_class": 4,
        "use_regular_nms": is_regular,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": 0.2,
        "num_classes": 3,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    name, fields = operator("TFLite_Detection_PostProcess", [0, 1, 2], [3, 4, 5, 6])
    fields["custom_options"] = list(flexbuffers.Dumps(options))
    anchors = {"data": np.abs(noise(60, 4)) + 0.2}
    tensors = [{"shape": [1, 60, 4]}, {"shape": [1, 60, 4]}, anchors, *[{"shape": []}] * 4]
    path = save_model(nncc, tensors, [(name, fields)], [0, 1], [3, 4, 5, 6])
    compare(api, nncc, path, [[noise(1, 60, 4, seed=1), noise(1, 60, 4, seed=2)]])
