"""Writes GraphDefs in their text form, so that tests need no TensorFlow."""

import json

import numpy as np

from harness import as_array

TYPES = {
    "float32": ("DT_FLOAT", "float_val"),
    "float64": ("DT_DOUBLE", "double_val"),
    "int32": ("DT_INT32", "int_val"),
    "int64": ("DT_INT64", "int64_val"),
    "bool": ("DT_BOOL", "bool_val"),
}


class Raw(str):
    """An attribute's value, as it is to be written."""


def shape(sizes):
    return "{ " + " ".join(f"dim {{ size: {size} }}" for size in sizes) + " }"


def type_name(dtype):
    return TYPES[np.dtype(dtype).name][0]


def attribute_value(value):
    """A tuple is a shape."""
    if isinstance(value, Raw):
        return value
    if isinstance(value, tuple):
        return f"shape {shape(value)}"
    if isinstance(value, type | np.dtype):
        return f"type: {type_name(value)}"
    if isinstance(value, list):
        return "list { " + " ".join(map(attribute_value, value)) + " }"
    field = {bool: "b", int: "i", float: "f", str: "s"}[type(value)]
    return f"{field}: {json.dumps(value)}"


def node(name, op, *inputs, keyword="node", **attributes):
    parts = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    parts += [
        f'attr {{ key: "{key}" value {{ {attribute_value(value)} }} }}'
        for key, value in attributes.items()
    ]
    return f"{keyword} {{ {' '.join(parts)} }}\n"


def const(name, values, *inputs, keyword="node"):
    array = as_array(values)
    dtype, field = TYPES[array.dtype.name]
    listed = " ".join(f"{field}: {str(value).lower()}" for value in array.ravel().tolist())
    tensor = Raw(f"tensor {{ dtype: {dtype} tensor_shape {shape(array.shape)} {listed} }}")
    return node(name, "Const", *inputs, keyword=keyword, dtype=array.dtype, value=tensor)


def strings(name, text, sizes=(1,)):
    value = f'tensor {{ dtype: DT_STRING tensor_shape {shape(sizes)} string_val: "{text}" }}'
    return node(name, "Const", dtype=Raw("type: DT_STRING"), value=Raw(value))


def placeholder(name, sizes, dtype="DT_FLOAT"):
    return node(
        name, "Placeholder", dtype=Raw(f"type: {dtype}"), shape=Raw(f"shape {shape(sizes)}")
    )


def function(name, arguments, result, *body):
    """`body` has the keyword "node_def"."""
    inputs = " ".join(f'input_arg {{ name: "{each}" }}' for each in arguments)
    return (
        f'library {{ function {{ signature {{ name: "{name}" {inputs} output_arg {{ name: "r" }} }}'
        f' {"".join(body)} ret {{ key: "r" value: "{result}" }} }} }}\n'
    )


def typed_function(name, arguments, results, *body):
    """As TensorFlow demands it. `arguments` and `results` give the type of each tensor."""
    ports = [
        *(f'input_arg {{ name: "{x}" type: {type_name(t)} }}' for x, t in arguments.items()),
        *(
            f'output_arg {{ name: "r{i}" type: {type_name(t)} }}'
            for i, t in enumerate(results.values())
        ),
    ]
    returns = [f'ret {{ key: "r{i}" value: "{result}" }}' for i, result in enumerate(results)]
    signature = f'signature {{ name: "{name}" {" ".join(ports)} }}'
    return f"library {{ function {{ {signature} {''.join(body)} {' '.join(returns)} }} }}\n"


def called(name):
    return Raw(f'func {{ name: "{name}" }}')


def graph_text(*parts, producer=27):
    """Functions may come as several libraries, which are joined."""
    functions = [
        part.removeprefix("library {").strip()[:-1] for part in parts if "library" in part[:8]
    ]
    nodes = [part for part in parts if "library" not in part[:8]]
    return (
        f"{''.join(nodes)}library {{ {''.join(functions)} }}\nversions {{ producer: {producer} }}"
    )


def save_graph(nncc, *parts, producer=27):
    (nncc.folder / "graph.pbtxt").write_text(graph_text(*parts, producer=producer))
    return "graph.pbtxt"


def compute(nncc, op, x, *constants, **attributes):
    """The one output of `op` on the input `x` and then `constants`."""
    names = [f"c{i}" for i in range(len(constants))]
    graph = save_graph(
        nncc,
        placeholder("x", x.shape, TYPES[x.dtype.name][0]),
        *map(const, names, constants),
        node("y", op, "x", *names, **attributes),
    )
    return nncc.run(graph, {"x": x})["y"]
