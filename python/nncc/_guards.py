"""Checks that what PyTorch assumed of sizes as it exported a model holds for all that are built.

The compiler carries a copy of this file beside `_export.py`, so it imports no other of ours.
"""

import ast
import functools
import importlib
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

Shapes = Mapping[str, Sequence[int | str]]
Point = dict[str, int]
Source = Callable[..., Any]
# A condition is tried at every combination of its sizes, if there are no more than these.
MOST_POINTS = 1 << 24


class BrokenGuard(Exception):
    pass


def to_range(size: int | str) -> range:
    """Of 8, "1..512" or "1..512:128"."""
    least, _, most = str(size).partition(":")[0].partition("..")
    return range(int(least), int(most or least) + 1)


@dataclass(frozen=True)
class Sizes:
    """Where the compiler will take open sizes from, in this order."""

    shapes: Shapes = field(default_factory=dict)
    examples: Shapes = field(default_factory=dict)
    dims: Mapping[str, int | str] = field(default_factory=dict)
    feeds: Shapes = field(default_factory=dict)
    # Height and width.
    photos: Shapes = field(default_factory=dict)

    def of_input(
        self, name: str, position: int, declared: Sequence[Any]
    ) -> dict[int, tuple[int, range]]:
        """By axis: the weight of its source, and its sizes. What a flag settles for one input
        holds for the others, whatever they are fed."""

        def find(shapes: Shapes) -> Sequence[int | str]:
            keys = (name, f"arr_{position}", "" if position == 0 else name)
            return next((shapes[key] for key in keys if key in shapes), ())

        def by_axis(shapes: Shapes) -> dict[int, int | str]:
            return dict(enumerate(find(shapes))) if len(find(shapes)) == len(declared) else {}

        rank = len(declared)
        batch: dict[int, int | str] = {0: 1} if rank > 1 else {}
        fed = by_axis(self.feeds)
        if rank >= 3:
            is_planar = declared[-3] in (1, 3) and declared[-1] != declared[-3]
            fed |= dict(enumerate(find(self.photos), rank - (2 if is_planar else 3)))
        flagged = {i: self.dims[str(n)] for i, n in enumerate(declared) if str(n) in self.dims}
        flagged |= by_axis(self.examples) | by_axis(self.shapes)
        return {
            axis: (weight, to_range(size))
            for weight, sizes in enumerate((batch, fed, flagged))
            for axis, size in sizes.items()
        }


class Elementwise(ast.NodeTransformer):
    """Rewrites what Python does only for single truth values."""

    @staticmethod
    def call(name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        name = "all" if isinstance(node.op, ast.And) else "any"
        return self.call(name, *map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        is_not = isinstance(node.op, ast.Not)
        return self.call("none", self.visit(node.operand)) if is_not else self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return self.call("where", *map(self.visit, (node.test, node.body, node.orelse)))


def evaluate(code: str, sizes: Mapping[str, Any]) -> Any:
    """`code` is PyTorch's Python for an expression, and `sizes` may be arrays."""
    import numpy as np

    def folding(function: Any) -> Callable[..., Any]:
        return lambda *operands: functools.reduce(function, operands)

    functions: dict[str, Any] = {
        **dict.fromkeys(("max", "sym_max"), folding(np.maximum)),
        **dict.fromkeys(("min", "sym_min"), folding(np.minimum)),
        **dict.fromkeys(("float", "sym_float"), np.float64),
        **dict.fromkeys(("int", "sym_int", "trunc"), np.trunc),
        **dict.fromkeys(("sqrt", "_sym_sqrt"), np.sqrt),
        **dict.fromkeys(("none", "sym_not"), np.logical_not),
        **dict.fromkeys(("where", "sym_ite"), np.where),
        **{name: getattr(np, name) for name in ("abs", "ceil", "floor", "inf", "log2", "round")},
        "all": folding(np.logical_and),
        "any": folding(np.logical_or),
    }
    modules = dict.fromkeys(("math", "torch"), SimpleNamespace(**functions))
    tree = ast.fix_missing_locations(Elementwise().visit(ast.parse(code, mode="eval")))
    with np.errstate(all="ignore"):
        return eval(compile(tree, "<guard>", "eval"), functions | modules | dict(sizes))


def grids(ranges: Sequence[range]) -> Iterator[list[Any]]:
    """All points; or if they are too many, each whole axis against the ends of the others and some
    sizes between."""
    import numpy as np

    def some(sizes: range, count: int) -> Any:
        if len(sizes) <= count:
            return np.arange(sizes.start, sizes.stop)
        ends = [*sizes[: count // 4 + 1], *sizes[-count // 4 :]]
        return np.union1d(ends, np.random.default_rng(0).integers(sizes[0], sizes[-1], count // 2))

    if math.prod(map(len, ranges)) <= MOST_POINTS:
        yield [some(sizes, MOST_POINTS) for sizes in ranges]
        return
    for i, whole in enumerate(ranges):
        count = max(int((MOST_POINTS / len(whole)) ** (1 / max(len(ranges) - 1, 1))), 4)
        yield [some(sizes, MOST_POINTS if i == j else count) for j, sizes in enumerate(ranges)]


def find_violations(code: str, ranges: Mapping[str, range]) -> list[Point]:
    """If there are any: the first, the last, one between, and the first whose sizes are equal."""
    import numpy as np

    for axes in grids(list(ranges.values())):
        sizes = dict(zip(ranges, np.ix_(*axes), strict=True))
        fails, *grid = np.broadcast_arrays(np.logical_not(evaluate(code, sizes)), *sizes.values())
        if (found := np.flatnonzero(fails)).size:
            square = functools.reduce(np.logical_and, (each == grid[0] for each in grid), fails)
            chosen = [*found[[0, found.size // 2, -1]], *np.flatnonzero(square)[:1]]
            return [
                {name: int(each.flat[i]) for name, each in zip(ranges, grid, strict=True)}
                for i in dict.fromkeys(chosen)
            ]
    return []


def variables_in(code: str) -> list[str]:
    """PyTorch's symbols of sizes and of values, and those that stand for axes here."""
    return list(dict.fromkeys(re.findall(r"\b(?:s|u|zf|zuf|axis)\d+\b", code)))


def to_code(expression: Any) -> str:
    return str(
        importlib.import_module("torch.utils._sympy.printers").PythonPrinter().doprint(expression)
    )


def input_nodes(program: Any) -> list[Any]:
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    specs = program.graph_signature.input_specs
    return [node for node, spec in zip(nodes, specs, strict=True) if spec.kind.name == "USER_INPUT"]


def shape_of(node: Any) -> Sequence[Any]:
    return getattr(node.meta.get("val"), "shape", ())


def expression_of(size: Any) -> Any:
    return size if isinstance(size, int) else size.node.expr


def range_conditions(ranges: Mapping[Any, Any], is_recorded: bool) -> Iterator[str]:
    for size, bounds in ranges.items():
        has_most = bounds.upper.is_Integer
        # torch.export records 2 and more where it has found no bound, and runs on less.
        if bounds.lower.is_Integer and (has_most or bounds.lower != 2 or not is_recorded):
            yield f"{to_code(size)} >= {bounds.lower}"
        if has_most:
            yield f"{to_code(size)} <= {bounds.upper}"


def name_of(path: str) -> str:
    """The exporter's name for a part of the arguments: `past_0` for `['past'][0]`."""
    return "_".join(re.findall(r"\w+", path))


def recorded_conditions(program: Any) -> list[str]:
    """What an exported program says of itself, which is all that a file keeps."""
    pytree = importlib.import_module("torch.utils._pytree")

    def key(path: str) -> str:
        return name_of(path).lower()

    nodes = input_nodes(program)
    by_path = {key(node.name): node for node in nodes}
    by_path |= {f"flat_args_{i}": node for i, node in enumerate(nodes)}
    positional, named = pytree.tree_unflatten(nodes, program.call_spec.in_spec)
    names = program.module_call_graph[0].signature.forward_arg_names or ()
    arguments = dict(zip(names, positional, strict=False)) | named
    for path, node in pytree.tree_flatten_with_path(arguments)[0]:
        by_path[key(pytree.keystr(path))] = node

    def size_at(match: re.Match[str]) -> str:
        path = key(match[1])
        node = by_path.get(path) or by_path.get(path.partition("_")[2])
        if node is None:
            raise BrokenGuard(f"the export has a condition on {match[0]}, which is no input")
        return f"({to_code(expression_of(shape_of(node)[int(match[2])]))})"

    size = r"\bL((?:\[[^\]]+\]|\.\w+)+?)\.size\(\)\[(\d+)\]"
    guards = [re.sub(size, size_at, code) for code in getattr(program, "_guards_code", ())]
    asserted: list[Any] = [
        getattr(node.args[0], "meta", {}).get("val")
        for node in program.graph.nodes
        if "_assert_scalar" in str(node.target)
    ]
    return [
        *range_conditions(program.range_constraints, is_recorded=True),
        # The rest are about strides, or arguments that are no tensors.
        *(code for code in guards if "L[" not in code),
        *(to_code(value.node._expr) for value in asserted if hasattr(value, "node")),
    ]


def traced_conditions(program: Any, from_two: bool = False) -> list[str]:
    """All that the tracing of a program in this process has assumed so far."""
    sizes = [size for node in input_nodes(program) for size in shape_of(node)]
    tracer = next((size.node.shape_env for size in sizes if not isinstance(size, int)), None)
    if tracer is None:
        return []
    assumed = [*tracer.guards, *itertools.chain(*tracer.deferred_runtime_asserts.values())]
    return [
        *range_conditions(tracer.var_to_range, is_recorded=from_two),
        *(to_code(each.expr.xreplace(tracer.replacements)) for each in assumed),
    ]


@dataclass(frozen=True)
class Axis:
    input: str
    index: int
    # PyTorch's expression for its size.
    size: Any
    built_for: range

    def __str__(self) -> str:
        return f"{self.input}.shape[{self.index}]"


class Build:
    """An export, and the sizes that it is to be built for."""

    def __init__(self, exported: Any, sizes: Sizes) -> None:
        self.program = exported.exported_program
        self.nodes = input_nodes(self.program)
        self.axes: dict[str, Axis] = {}
        # For symbols that are no axis themselves, such as the half of one.
        self.definitions: dict[str, str] = {}
        # What the inputs' shapes say by themselves.
        self.conditions: list[str] = []
        self.tied: list[tuple[str, Axis]] = []
        nodes = {node.name: node for node in self.nodes}
        axes: list[tuple[int, Axis]] = []
        for position, port in enumerate(exported.model.graph.inputs):
            shape = shape_of(nodes[port.name]) if port.name in nodes else ()
            given = sizes.of_input(port.name, position, list(port.shape or ()))
            for index, size in enumerate(map(expression_of, shape)):
                if index in given and getattr(size, "free_symbols", None):
                    weight, built_for = given[index]
                    axes.append((weight, Axis(port.name, index, size, built_for)))
        for weight, axis in sorted(axes, key=lambda each: not each[1].size.is_Symbol):
            settled = {
                symbol
                for more, other in axes
                if more > weight
                for symbol in other.size.free_symbols
            }
            if not axis.size.free_symbols <= settled:
                self.add(axis)

    def add(self, axis: Axis) -> None:
        symbol = str(axis.size)
        if axis.size.is_Symbol and symbol not in self.axes:
            self.axes[symbol] = axis
            return
        if symbol in self.axes and self.axes[symbol].built_for == axis.built_for:
            # The library checks that these are equal.
            self.tied.append((symbol, axis))
            return
        name = f"axis{len(self.axes)}"
        self.axes[name] = axis
        known = self.axes.keys() | self.definitions.keys()
        unknown = [each for each in axis.size.free_symbols if str(each) not in known]
        if len(unknown) == len(axis.size.free_symbols) == 1:
            offset, term = axis.size.as_coeff_Add()
            factor, rest = term.as_coeff_Mul()
            if rest == unknown[0]:
                shifted = f"({name} - {offset})" if offset else name
                self.definitions[str(rest)] = f"({shifted} // {factor})"
        self.conditions.append(f"{name} == {to_code(axis.size)}")

    def check(self, conditions: Sequence[str], source: Source | None = None) -> None:
        """`source` is what the conditions were assumed of, if that can be run without them."""
        for condition in dict.fromkeys(conditions):
            code = re.sub(r"\w+", lambda word: self.definitions.get(word[0], word[0]), condition)
            names = variables_in(code)
            if names and all(name in self.axes for name in names):
                self.check_one(code, {name: self.axes[name].built_for for name in names}, source)

    def check_one(self, code: str, ranges: Mapping[str, range], source: Source | None) -> None:
        """Most models take a short cut for a size of 1, or for their native size, and get the same
        result by it. So where a condition fails only at such sizes, the results decide."""

        def parts(sizes: range) -> list[range]:
            cuts = sorted({sizes.start, sizes.stop, *(n for n in (1, 2) if n in sizes)})
            return list(itertools.starmap(range, itertools.pairwise(cuts)))[::-1]

        if not find_violations(code, ranges):
            return
        top = ast.parse(code, mode="eval").body
        relation = top.ops[0] if isinstance(top, ast.Compare) else None
        excludes_one_value = isinstance(relation, ast.NotEq) and "%" not in code
        inputs = {self.axes[name].input for name in ranges}
        relates_inputs = isinstance(relation, ast.Eq) and len(inputs) > 1

        def is_harmless(point: Point) -> bool:
            if source is None:
                return False
            expected = self.run(source, point)
            if expected is None:
                # Inputs that do not fit each other have no right result.
                return relates_inputs
            is_short_cut = excludes_one_value or min(point.values()) < 2
            return is_short_cut and are_close(self.run(unguarded(self.program), point), expected)

        for part in itertools.product(*map(parts, ranges.values())):
            for point in find_violations(code, dict(zip(ranges, part, strict=True))):
                if not is_harmless(point):
                    raise self.broken(code, point)

    def check_ties(self, module: Source) -> None:
        """Two axes of one input that the export holds equal may only have been compared."""
        for symbol, axis in self.tied:
            sizes, name = axis.built_for, f"axis{len(self.axes)}"
            if self.axes[symbol].input == axis.input and len(sizes) > 1:
                self.axes[name] = axis
                least = min(max(sizes[0], 2), sizes[-2])
                point = {symbol: least, name: least + 1}
                if self.run(module, point) is not None:
                    raise self.broken(f"{symbol} == {name}", point)
                del self.axes[name]

    def broken(self, code: str, point: Point) -> BrokenGuard:
        plain = ast.unparse(ast.parse(code))
        condition = re.sub(r"\w+", lambda word: str(self.axes.get(word[0], word[0])), plain)
        where = " and ".join(f"{self.axes[name]} is {size}" for name, size in point.items())
        return BrokenGuard(f"its export holds only if {condition}, and so not where {where}")

    def inputs_at(self, point: Point) -> list[Any]:
        """Random, and as small as they can be. Integers are 0 or 1, which suit any use."""
        torch = importlib.import_module("torch")
        random = torch.Generator().manual_seed(0)
        values = {
            name: min(max(axis.built_for[0], 2), axis.built_for[-1])
            for name, axis in self.axes.items()
        } | point
        values |= {name: int(evaluate(code, values)) for name, code in self.definitions.items()}
        chosen = {(self.axes[name].input, self.axes[name].index): n for name, n in point.items()}
        inputs = []
        for node in self.nodes:
            value = node.meta.get("val")
            if isinstance(value, torch.Tensor):
                shape = [
                    chosen.get((node.name, i), int(evaluate(to_code(expression_of(size)), values)))
                    for i, size in enumerate(value.shape)
                ]
                data = torch.randn(shape, generator=random)
                value = (data if value.is_floating_point() else data > -1).to(value.dtype)
            inputs.append(value)
        return inputs

    def run(self, function: Source, point: Point) -> list[Any] | None:
        """None if it refuses inputs of these sizes."""
        torch, pytree = map(importlib.import_module, ("torch", "torch.utils._pytree"))
        inputs = self.inputs_at(point)
        positional, named = pytree.tree_unflatten(inputs, self.program.call_spec.in_spec)
        try:
            with torch.no_grad():
                outputs = pytree.tree_leaves(function(*positional, **named))
        except Exception:
            return None
        return [output for output in outputs if isinstance(output, torch.Tensor)]


def are_close(got: Sequence[Any] | None, expected: Sequence[Any]) -> bool:
    def is_close(ours: Any, theirs: Any) -> bool:
        largest = theirs.nan_to_num(0, 0, 0).abs().max() if theirs.numel() else 0
        return bool(ours.allclose(theirs, rtol=0, atol=1e-4 * float(largest), equal_nan=True))

    if got is None or [each.shape for each in got] != [each.shape for each in expected]:
        return False
    return all(is_close(a.double(), b.double()) for a, b in zip(got, expected, strict=True))


def unguarded(program: Any) -> Source:
    """Computes what the program does, whatever the sizes."""

    def compute(*positional: Any, **named: Any) -> Any:
        module = program.module()
        if hasattr(module, "_guards_fn"):
            module._guards_fn.forward = lambda *_: None
        module.validate_inputs = False
        return module(*positional, **named)

    return compute


def check_module(module: Source, exported: Any, shapes: Shapes) -> None:
    build = Build(exported, Sizes(shapes))
    build.check([*build.conditions, *traced_conditions(build.program)], module)
    build.check_ties(module)


def check_program(program: Any, recorded: Sequence[str], exported: Any, sizes: Sizes) -> None:
    """Its translation to ONNX assumes more than was `recorded` before it."""
    build = Build(exported, sizes)
    build.check(recorded)
    build.check([*build.conditions, *traced_conditions(build.program)], unguarded(program))


def check_onnx_program(exported: Any, sizes: Sizes) -> None:
    """The user has exported it, so there is nothing to compare it with."""
    build = Build(exported, sizes)
    build.check([*build.conditions, *traced_conditions(build.program, from_two=True)])
