"""Exports PyTorch and Keras models, each with its own framework.

The compiler carries a copy of this file and runs it in the user's Python, so it imports nothing
from the package but `_guards.py`, which is carried too.
"""

import contextlib
import copy
import importlib
import io
import json
import logging
import os
import re
import runpy
import sys
import traceback
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from . import _guards
else:
    import _guards

Shapes = Mapping[str, Sequence[int | str]]


class Refusal(Exception):
    """Its arguments are a message and a hint."""


def need(module: str, package: str = "") -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        message = f"this model needs {module}, and {sys.executable} does not have it"
        raise Refusal(message, f"pip install {package or module}") from error


def root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    lines = str(error).strip().split("\n")
    return f"{type(error).__name__}: {' '.join(lines[: 2 if lines[0].endswith(':') else 1])}"


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    """Silences the exporter's remarks on its own insides, and cuts its errors to their cause."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            for category in (DeprecationWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"its framework cannot export it: {root_cause(error)}", "") from error
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def split_examples(examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(examples, Mapping):
        named = dict(examples)
        return tuple(named.pop(name) for name in numbered(named)), named
    return (tuple(examples) if isinstance(examples, tuple | list) else (examples,)), {}


def numbered(names: Mapping[str, Any]) -> list[str]:
    """The names that stand for a position: none at all, or those that np.savez makes up."""
    return [name for name in ("", *(f"arr_{i}" for i in range(len(names)))) if name in names]


def examples_of_shapes(shapes: Shapes) -> dict[str, Any]:
    def example(size: int | str) -> int:
        # An exporter takes 0 and 1 for fixed sizes.
        sizes = _guards.to_range(size)
        return max((sizes.start + sizes.stop - 1) // 2, 2) if ".." in str(size) else sizes.start

    return {name: need("torch").zeros([*map(example, shape)]) for name, shape in shapes.items()}


def open_axes(parameters: Sequence[str], shapes: Shapes) -> dict[str, list[int]]:
    """By the module's parameter, the axes that have ranges."""
    names = dict(zip(numbered(shapes), parameters, strict=False))
    axes = {
        names.get(name, name): [axis for axis, size in enumerate(shape) if ".." in str(size)]
        for name, shape in shapes.items()
    }
    return {name: each for name, each in axes.items() if each}


def name_outputs(exported: Any) -> None:
    """By their keys, or `output`, `output_1` and so on, in place of their last operators' names."""
    pytree = importlib.import_module("torch.utils._pytree")
    graph, structure = exported.model.graph, exported.exported_program.call_spec.out_spec
    names = [f"output_{i}" if i else "output" for i in range(len(graph.outputs))]
    with contextlib.suppress(Exception):
        tree = pytree.tree_unflatten(list(names), structure)
        if isinstance(tree, Mapping):
            keys = {name: key for key, name in tree.items() if isinstance(name, str)}
            names = [str(keys.get(name, name)) for name in names]
    taken = {value.name for value in graph.inputs} | set(graph.initializers)
    inner = {value.name: value for node in graph for value in node.outputs}
    for value, name in zip(graph.outputs, names, strict=True):
        if name not in taken:
            if inner.get(name, value) is not value:
                inner[name].name = f"{name}.inner"
            value.name = name


@contextlib.contextmanager
def checking_guards() -> Iterator[None]:
    try:
        yield
    except _guards.BrokenGuard as error:
        hint = "sizes for which that holds, or a model that does not decide by them in Python"
        raise Refusal(str(error), hint) from None


def dynamic_shapes(forward: Any, shapes: Shapes, /, *examples: Any, **named: Any) -> Any:
    """The arguments as PyTorch binds them, with the axes that have ranges in place of tensors."""
    pytree = importlib.import_module("torch.utils._pytree")
    bound = signature(forward).bind(*examples, **named)
    leaves, structure = pytree.tree_flatten_with_path(dict(bound.arguments))

    def name_of(path: Sequence[Any]) -> str:
        """An input in `**kwargs` is named by its own key alone."""
        is_keyword = bound.signature.parameters[path[0].key].kind == Parameter.VAR_KEYWORD
        return _guards.name_of(pytree.keystr(path[is_keyword:]))

    names = [name_of(path) for path, _ in leaves]
    axes, dynamic = open_axes(names, shapes), need("torch").export.Dim.DYNAMIC
    each = [dict.fromkeys(axes.get(name, ()), dynamic) or None for name in names]
    return pytree.tree_unflatten(each, structure) if axes else None


def to_onnx(model: Any, shapes: Shapes, /, *examples: Any, **named: Any) -> Any:
    need("onnx")
    need("onnxscript")
    torch = need("torch")
    sizes = dynamic_shapes(model.forward, shapes, *examples, **named) if shapes else None
    with exporting():
        exported = torch.onnx.export(
            model, examples, kwargs=named, dynamo=True, verbose=False, dynamic_shapes=sizes
        )
        name_outputs(exported)
    return exported


def save(exported: Any, file: Path) -> Path:
    with exporting():
        exported.save(file, external_data=True)
    return file


def export_through_torch_export(
    module: Any, file: Path, shapes: Shapes, /, *examples: Any, **named: Any
) -> Path:
    exported = to_onnx(module, shapes, *examples, **named)
    with checking_guards():
        _guards.check_module(module, exported, shapes)
    return save(exported, file)


def save_onnx_program(exported: Any, sizes: _guards.Sizes, file: Path) -> Path:
    if exported.exported_program is not None:
        with checking_guards():
            _guards.check_onnx_program(exported, sizes)
    return save(exported, file)


def export_torchscript(
    module: Any, file: Path, shapes: Shapes, /, *examples: Any, **named: Any
) -> Path:
    need("onnx")
    parameters = [argument.name for argument in module.forward.schema.arguments[1:]]
    ordered = (*examples, *(named[name] for name in parameters if name in named))
    with exporting():
        torch = need("torch")
        with torch.no_grad():
            count = len(torch.jit._flatten(module(*ordered))[0])
        torch.onnx.export(
            module,
            ordered,
            str(file),
            dynamo=False,
            dynamic_axes=open_axes(parameters, shapes),
            input_names=parameters[: len(ordered)],
            output_names=[f"output_{i}" if i else "output" for i in range(count)],
        )
    return file


def check_examples(module: Any, examples: Sequence[Any], named: Mapping[str, Any]) -> None:
    hint = "example inputs: --shape 1x3x224x224 for float32, or --example inputs.npz"
    if not examples and not named:
        raise Refusal("a PyTorch module does not say what it takes", hint)
    if schema := getattr(module.forward, "schema", None):
        parameters = [argument.name for argument in schema.arguments[1:]]
        if named.keys() != set(parameters[len(examples) : len(examples) + len(named)]):
            raise Refusal(f"its inputs are {parameters}, and the examples are {list(named)}", hint)
        return
    try:
        signature(module.forward).bind(*examples, **named)
    except TypeError as error:
        raise Refusal(f"the examples do not suit its forward(): {error}", hint) from None


def export_module(module: Any, example_inputs: Any, shapes: Shapes, folder: Path) -> Path:
    """For inference and the CPU. The module is left as it was."""
    torch = need("torch")

    def on_cpu(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.cpu()
        return torch.tensor(value) if hasattr(value, "__array_interface__") else value

    pytree = importlib.import_module("torch.utils._pytree")
    examples, named = pytree.tree_map(on_cpu, split_examples(example_inputs))
    check_examples(module, examples, named)
    if not all(tensor.is_cpu for tensor in (*module.parameters(), *module.buffers())):
        module = copy.deepcopy(module).cpu()
    is_script = isinstance(module, torch.jit.ScriptModule) if hasattr(torch.jit, "load") else False
    file = folder / ("model.onnx" if is_script else f"{type(module).__name__}.onnx")
    training = [part for part in module.modules() if getattr(part, "training", False)]
    try:
        for part in training:
            part.training = False
        export = export_torchscript if is_script else export_through_torch_export
        return export(module, file, shapes, *examples, **named)
    finally:
        for part in training:
            part.training = True


def export_program(program: Any, sizes: _guards.Sizes, folder: Path) -> Path:
    with checking_guards():
        recorded = _guards.recorded_conditions(program)
    if not all(tensor.is_cpu for tensor in program.state_dict.values()):
        passes = importlib.import_module("torch.export.passes")
        program = passes.move_to_device_pass(copy.deepcopy(program), "cpu")
    exported = to_onnx(program, {})
    with checking_guards():
        _guards.check_program(program, recorded, exported, sizes)
    return save(exported, folder / "model.onnx")


def export_keras(model: Any, folder: Path) -> Path:
    is_torch = need("keras").backend.backend() == "torch"
    file = folder / ("model.onnx" if is_torch else "model")
    with exporting():
        model.export(str(file), format="onnx" if is_torch else "tf_saved_model", verbose=False)
    return file


def with_members_edited(file: Path, suffix: str, edit: Callable[[bytes], bytes]) -> io.BytesIO:
    edited = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, edit(content) if name.endswith(suffix) else content)
    edited.seek(0)
    return edited


def load_program(file: Path) -> Any:
    """torch.export.load has no map_location, so the archive's devices are changed beforehand."""
    torch = need("torch")

    def to_cpu(entry: dict[str, Any]) -> dict[str, Any]:
        is_device = entry.keys() == {"type", "index"} and entry["type"] != "meta"
        return {"type": "cpu", "index": None} if is_device else entry

    def edit(content: bytes) -> bytes:
        return json.dumps(json.loads(content, object_hook=to_cpu)).encode()

    # Before all others, for the tensors that are pickled within.
    torch.serialization.register_package(0, lambda _: None, lambda storage, _: storage)
    return torch.export.load(with_members_edited(file, ".json", edit))


def load_torchscript(file: Path) -> Any:
    torch = need("torch", "'torch<2.16'")
    if not hasattr(torch.jit, "load"):
        raise Refusal(
            f"this is a TorchScript file, and torch {torch.__version__} no longer has "
            "torch.jit.load. The last that has it is 2.15",
            "pip install 'torch<2.16', or set NNCC_PYTHON to a Python that has such a torch",
        )

    def edit(code: bytes) -> bytes:
        # Tracing writes the device into the code, where map_location does not reach.
        device = rb'torch\.device\("(cuda|mps|xpu)(:\d+)?"\)'
        return re.sub(device, lambda match: b'torch.device("cpu")'.ljust(len(match[0])), code)

    return torch.jit.load(with_members_edited(file, ".py", edit), map_location="cpu")


def load_pickle(file: Path) -> Any:
    torch = need("torch")
    # A pickled module names its class, which is in a file beside it or in the working directory.
    sys.path[:0] = [str(file.parent), str(Path.cwd())]
    loaded = torch.load(file, map_location="cpu", weights_only=False)
    if not isinstance(loaded, torch.nn.Module):
        raise Refusal(
            "this is a state dict or a checkpoint, which has weights but no network",
            "write a function that makes the module and loads them, and give nncc FILE.py:FUNCTION",
        )
    return loaded


def load_source(file: Path, name: str) -> Any:
    sys.path.insert(0, str(file.parent))
    names = runpy.run_path(str(file), run_name=file.stem)
    if name not in names:
        own = [key for key, value in names.items() if getattr(value, "__module__", "") == file.stem]
        raise Refusal(
            f"the file has no {name!r}" if name else "name the module, or what makes it",
            f"{file}:{own[-1] if own else 'NAME'}",
        )
    found = names[name]
    is_made = not isinstance(found, type) and (
        hasattr(found, "forward") or hasattr(found, "layers")
    )
    return found if is_made or not callable(found) else found()


def read_arrays(files: Sequence[Sequence[str]]) -> dict[str, Any]:
    np = need("numpy")
    found: dict[str, Any] = {}
    for name, path in files:
        loaded = np.load(path)
        arrays = {name: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        found |= {name or own: array for own, array in arrays.items()}
    return found


def read_sizes(request: Mapping[str, Any]) -> _guards.Sizes:
    examples, feeds = (
        {name: array.shape for name, array in read_arrays(request[key]).items()}
        for key in ("examples", "feeds")
    )
    return _guards.Sizes(request["shapes"], examples, request["dims"], feeds, request["photos"])


def read_examples(request: Mapping[str, Any]) -> dict[str, Any]:
    examples = read_arrays(request["examples"] or request["feeds"])
    shapes = examples_of_shapes(request["shapes"])
    return examples if "" in shapes and examples else shapes | examples


def export_file(request: Mapping[str, Any]) -> Path:
    kind, file, folder = request["kind"], Path(request["file"]), Path(request["folder"])
    if kind == "program":
        return export_program(load_program(file), read_sizes(request), folder)
    if kind == "keras":
        # Keras tells its formats by their extensions.
        link = folder / ("source.keras" if zipfile.is_zipfile(file) else "source.h5")
        link.symlink_to(file.resolve())
        keras = need("keras", "keras tensorflow")
        return export_keras(keras.saving.load_model(link, compile=False, safe_mode=False), folder)
    if kind == "source":
        model = load_source(file, request["name"])
    else:
        model = (load_torchscript if kind == "torchscript" else load_pickle)(file)
    if "keras" in sys.modules and isinstance(model, sys.modules["keras"].Model):
        return export_keras(model, folder)
    if "torch" not in sys.modules or not isinstance(model, sys.modules["torch"].nn.Module):
        raise Refusal(f"that is a {type(model).__name__}, and no PyTorch module or Keras model", "")
    return export_module(model, read_examples(request), request["shapes"], folder)


def watch_opened_files() -> set[str]:
    """A model's code may read any file, and the compiler must write over none of them."""
    opened: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            path = os.fsdecode(arguments[0])
            if path.isprintable() and not path.endswith(".pyc"):
                opened.add(path)

    sys.addaudithook(note)
    return opened


def main() -> None:
    request = json.loads(sys.stdin.readline())
    answers = os.fdopen(os.dup(1), "w")
    if not request["verbose"]:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.dup2(2, 1)
    opened = watch_opened_files()
    try:
        answer: dict[str, Any] = {"file": str(export_file(request)), "read": list(opened)}
    except Refusal as refusal:
        traceback.print_exc()
        answer = {"error": refusal.args[0], "hint": refusal.args[1] or "-v, for the traceback"}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        hint = "-v, for the traceback"
        if isinstance(error, ModuleNotFoundError):
            hint = f"install it for {sys.executable}, or set NNCC_PYTHON to a Python that has it"
        answer = {"error": f"loading it failed: {root_cause(error)}", "hint": hint}
    print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
