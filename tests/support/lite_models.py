"""Writes TFLite files, by the project's own schema."""

import json

from harness import ROOT

SCHEMA = ROOT / "frontends" / "tensorflow" / "formats" / "tflite.fbs"
TYPES = {
    "float32": 0,
    "float16": 1,
    "int32": 2,
    "uint8": 3,
    "int64": 4,
    "int16": 7,
    "int8": 9,
    "bool": 6,
}


def save_model(nncc, tensors, operators, inputs=(0,), outputs=None, functions=()):
    """Each tensor has `shape` or `data`. The last is the output, unless `outputs` says.

    `functions` are further subgraphs, as their tensors, operators, inputs and outputs.
    """
    buffers, names = [{}], []

    def describe(index, tensor):
        tensor = dict(tensor)
        if (data := tensor.pop("data", None)) is not None:
            buffers.append({"data": list(data.tobytes())})
            known = {
                "shape": data.shape,
                "type": TYPES[data.dtype.name],
                "buffer": len(buffers) - 1,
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
            "operators": [{"code": i, **fields} for i, (_, fields) in enumerate(operators, first)],
        }

    graphs = [subgraph(*each) for each in [(tensors, operators, inputs, outputs), *functions]]
    codes = [
        {"builtin": name} if name.isupper() else {"builtin": "CUSTOM", "custom_name": name}
        for name in names
    ]
    model = {"version": 3, "codes": codes, "subgraphs": graphs, "buffers": buffers}
    (nncc.folder / "model.json").write_text(json.dumps(model))
    nncc.tool("flatc", "--binary", SCHEMA, "model.json")
    return "model.bin"
