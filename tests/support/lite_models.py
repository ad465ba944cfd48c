"""Writes TFLite files, by the project's own schema."""

import json

from harness import ROOT

SCHEMA = ROOT / "frontends" / "tensorflow" / "formats" / "tflite.fbs"
TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "int16": 7, "int8": 9}


def save_model(nncc, tensors, operators, inputs=(0,)):
    """The last tensor is the output. Each has `shape` or `data`."""
    buffers, described = [{}], []
    for i, tensor in enumerate(map(dict, tensors)):
        if (data := tensor.pop("data", None)) is not None:
            buffers.append({"data": list(data.tobytes())})
            known = {
                "shape": data.shape,
                "type": TYPES[data.dtype.name],
                "buffer": len(buffers) - 1,
            }
            tensor = known | tensor
        described.append({"name": f"t{i}"} | tensor)
    graph = {
        "tensors": described,
        "inputs": list(inputs),
        "outputs": [len(tensors) - 1],
        "operators": [{"code": i, **fields} for i, (_, fields) in enumerate(operators)],
    }
    codes = [
        {"builtin": name} if name.isupper() else {"builtin": "CUSTOM", "custom_name": name}
        for name, _ in operators
    ]
    model = {"version": 3, "codes": codes, "subgraphs": [graph], "buffers": buffers}
    (nncc.folder / "model.json").write_text(json.dumps(model))
    nncc.tool("flatc", "--binary", SCHEMA, "model.json")
    return "model.bin"
