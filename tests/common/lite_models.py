"""Writes TFLite files, by the project's own schema."""

import json

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from harness import ROOT

SCHEMA = ROOT / "frontends" / "tensorflow" / "formats" / "tflite.fbs"
TYPES = {
    "float32": 0,
    "float16": 1,
    "int32": 2,
    "uint8": 3,
    "int64": 4,
    "int16": 7,
    "complex64": 8,
    "int8": 9,
    "bool": 6,
    "int4": 17,
    "int2": 19,
    "uint4": 20,
}
# LiteRT has no version 1 of these.
VERSIONS = {"BROADCAST_TO": {"unread_version": 2}}


def save_model(nncc, tensors, operators, inputs=(0,), outputs=None, functions=(), **fields):
    """Each tensor has `shape` or `data`. The last is the output, unless `outputs` says.

    `functions` are further subgraphs, as their tensors, operators, inputs and outputs. `fields` are
    the model's own.
    """
    buffers, names = {b"": 0}, []

    def describe(index, tensor):
        tensor = dict(tensor)
        if (data := tensor.pop("data", None)) is not None:
            known = {
                "shape": data.shape,
                "type": TYPES[data.dtype.name],
                "buffer": buffers.setdefault(data.tobytes(), len(buffers)),
            }
            tensor = known | tensor
        return {"name": f"t{index}"} | tensor

    def subgraph(tensors, operators, inputs, outputs):
        first = len(names)
        names.extend(name for name, _ in operators)
        return {
            "tensors": [describe(*each) for each in enumerate(tensors)],
            "inputs": list(inputs),
            "outputs": [len(tensors) - 1] if outputs is None else list(outputs),
            "operators": [{"code": i, **own} for i, (_, own) in enumerate(operators, first)],
        }

    graphs = [subgraph(*each) for each in [(tensors, operators, inputs, outputs), *functions]]
    codes = [
        {"builtin": name, **VERSIONS.get(name, {})}
        if name.isupper()
        else {"builtin": "CUSTOM", "custom_name": name}
        for name in names
    ]
    stored = [{"data": list(data)} if data else {} for data in buffers]
    model = {"version": 3, "codes": codes, "subgraphs": graphs, "buffers": stored} | fields
    (nncc.folder / "model.json").write_text(json.dumps(model))
    nncc.tool("flatc", "--binary", SCHEMA, "model.json")
    return "model.bin"


def run_in_litert(path, feeds, runs=1, kernels=OpResolverType.BUILTIN_REF):
    """The outputs of the last run. Tensors go by their names."""
    lite = Interpreter(str(path), experimental_op_resolver_type=kernels)
    places = {each["name"]: each["index"] for each in lite.get_input_details()}
    for name, values in feeds.items():
        lite.resize_tensor_input(places[name], values.shape)
    lite.allocate_tensors()
    for _ in range(runs):
        for name, values in feeds.items():
            lite.set_tensor(places[name], values)
        lite.invoke()
    return {each["name"]: lite.get_tensor(each["index"]) for each in lite.get_output_details()}
