"""TensorFlow's loops, lists and variables, each in the smallest structure that holds it."""

import numpy as np

from graph_defs import called, const, node, strings, typed_function
from harness import noise
from operator_cases import ROW, Op, X, Y, ints

INSIDE = {"keyword": "node_def"}
CARRIED = {"count": np.int32, "x": np.float32}
FUNCTIONS = [
    typed_function(
        "is_unfinished",
        CARRIED,
        {"more:z:0": bool},
        const("zero", 0, **INSIDE),
        node("more", "Greater", "count", "zero:output:0", T=np.int32, **INSIDE),
    ),
    typed_function(
        "step",
        CARRIED,
        {"fewer:z:0": np.int32, "cosine:y:0": np.float32},
        const("two", 2, **INSIDE),
        node("fewer", "Sub", "count", "two:output:0", T=np.int32, **INSIDE),
        node("cosine", "Cos", "x", T=np.float32, **INSIDE),
    ),
]
LOOP = {"T": list(CARRIED.values()), "cond": called("is_unfinished"), "body": called("step")}


def frame(name, count, x, step, prefix=""):
    """A loop of version 1, which applies `step` to `x` as often as `count` says."""
    integer = {"T": np.int32}
    zero, one = (Op("Enter", value, frame_name=name, is_constant=True) for value in (0, 1))
    left = Op("Merge", Op("Enter", count, frame_name=name), N=2, **integer)
    value = Op(f"{prefix}Merge", Op(f"{prefix}Enter", x, frame_name=name), N=2)
    goes_on = Op("LoopCond", Op("Greater", left, zero, **integer), types="")
    fewer = Op("Sub", Op("Switch", left, goes_on, **integer).output(1), one, **integer)
    switch = Op(f"{prefix}Switch", value, goes_on)
    left.operands.append(Op("NextIteration", fewer, **integer))
    value.operands.append(Op(f"{prefix}NextIteration", Op(step, switch.output(1))))
    return Op(f"{prefix}Exit", switch)


LOOPS = [
    frame("sines", ints(3), X, "Sin").gives(np.sin(np.sin(np.sin(X)))),
    Op("StatelessWhile", ints(3), X, **LOOP, functions=FUNCTIONS).gives(-1, np.cos(np.cos(X))),
    Op("While", ints(6), Y, **LOOP, parallel_iterations=1).gives(0, np.cos(np.cos(np.cos(Y)))),
]

ELEMENT, ANY_SHAPE, ZEROS = [5], -1, np.zeros(5)


def on_list(name, *operands, types="", **attributes):
    return Op(name, *operands, types=types, element_dtype=np.float32, **attributes)


def stacked(items):
    return on_list("TensorListStack", items, ELEMENT)


FULL = on_list("TensorListFromTensor", X, ELEMENT, types="- shape_type")
RESERVED = on_list("TensorListReserve", ANY_SHAPE, 3, types="shape_type")
EMPTY = on_list("EmptyTensorList", ELEMENT, -1, types="shape_type")
PUSHED = on_list("TensorListPushBack", on_list("TensorListPushBack", EMPTY, ROW), X[1])
POPPED = on_list("TensorListPopBack", FULL, ELEMENT)

LISTS = [
    on_list("TensorListGather", FULL, ints([2, 0]), ELEMENT).gives(X[[2, 0]]),
    on_list("TensorListGetItem", FULL, ints(1), ELEMENT).gives(X[1]),
    Op("TensorListLength", PUSHED, types="").gives(2),
    POPPED.gives(None, X[2]),
    stacked(POPPED).gives(X[:2]),
    stacked(PUSHED).gives(np.stack([ROW, X[1]])),
    stacked(Op("TensorListResize", FULL, 2, types="")).gives(X[:2]),
    stacked(Op("TensorListResize", FULL, 4, types="")).gives(np.vstack([X, ZEROS])),
    stacked(on_list("TensorListScatterIntoExistingList", FULL, Y[:2], ints([2, 0]))).gives(
        np.stack([Y[1], X[1], Y[0]])
    ),
    stacked(on_list("TensorListSetItem", RESERVED, ints(1), ROW)).gives(
        np.stack([ZEROS, ROW, ZEROS])
    ),
]

# An array's first output is its handle. Its flow goes from each write to what follows that.
FLOATS = {"types": "", "dtype": np.float32}
ARRAY = Op("TensorArrayV3", 3, dynamic_size=True, clear_after_read=False, **FLOATS)
SCATTERED = Op("TensorArrayScatterV3", ARRAY, ints([2, 0, 1]), X, ARRAY.output(1), types="- - T")
WRITTEN = Op("TensorArrayWriteV3", ARRAY, 3, ROW, SCATTERED, types="- - T")

ARRAYS = [
    Op("TensorArrayGatherV3", ARRAY, ints([3, 0, 2]), WRITTEN, **FLOATS).gives(
        np.stack([ROW, X[1], X[0]])
    ),
    Op("TensorArrayReadV3", ARRAY, ints(1), WRITTEN, **FLOATS).gives(X[2]),
    Op("TensorArraySizeV3", ARRAY, WRITTEN, types="").gives(4),
]

# Both kinds of variable get this from the checkpoint.
STORED = noise(3, 5, seed=8)
RESOURCE = Op("VarHandleOp", dtype=np.float32, shape=STORED.shape, shared_name="resource")
REFERENCE = Op("VariableV2", dtype=np.float32, shape=STORED.shape)
LOOK_UP = {"types": "- Tindices", "dtype": np.float32}

VARIABLES = [
    Op("ReadVariableOp", RESOURCE, **FLOATS).gives(STORED),
    Op("RefIdentity", REFERENCE).gives(STORED),
    Op("ResourceGather", RESOURCE, ints([4, 0, 2]), batch_dims=1, **LOOK_UP).gives(
        STORED[[0, 1, 2], [4, 0, 2]]
    ),
    Op("ResourceGatherNd", RESOURCE, ints([[2, 1], [0, 4]]), **LOOK_UP).gives(
        STORED[[2, 0], [1, 4]]
    ),
    Op("VariableShape", RESOURCE, types="", out_type=np.int64).gives(np.int64([3, 5])),
    frame("references", ints(2), REFERENCE, "RefIdentity", prefix="Ref").gives(STORED),
]


def add_restore_nodes(graph):
    graph.parts += [
        strings("file", "model", sizes=[]),
        strings("names", "w"),
        strings("slices", ""),
        node("restored", "RestoreV2", "file", "names", "slices", dtypes=[np.float32]),
        node("assign", "Assign", graph.add(REFERENCE), "restored", T=np.float32),
        node("store", "AssignVariableOp", graph.add(RESOURCE), "restored", dtype=np.float32),
    ]
