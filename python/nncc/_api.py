"""build, tune, inspect and compile."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from typing_extensions import Unpack

from . import _flags, _program, _sources
from ._flags import Flags, PathLike
from ._results import Library, TunedModel, Tuning

if TYPE_CHECKING:
    from ._model import Model


@contextmanager
def _command(
    name: str, models: Sequence[Any], example_inputs: Any, flags: Flags, /, **more: Any
) -> Iterator[list[str]]:
    """The arguments, whose files last as long as the context."""
    with tempfile.TemporaryDirectory(prefix="nncc-") as temporary:
        folder, arguments = Path(temporary), [name, "--json"]
        for i, model in enumerate(models):
            arguments += _sources.model_arguments(
                model, example_inputs, {**flags, **more}, folder / str(i)
            )
        if more.get("feed") is not None and not isinstance(more["feed"], str | Path):
            more["feed"] = _sources.save_arrays(more["feed"], folder / "feed.npz")
        samples = flags.get("calibration")
        if samples is not None and not isinstance(samples, str | os.PathLike):
            more["calibration"] = _sources.save_samples(samples, folder / "calibration")
        yield [*arguments, *_flags.to_arguments({**flags, **more}, folder)]


def _build_into(folder: Path, arguments: Sequence[str]) -> Library:
    paths = json.loads(_program.run([*arguments, "-o", str(folder)]))

    def in_folder(path: str) -> Path:
        # JSON cannot hold a folder's name that is not UTF-8.
        return folder / Path(path).name

    return Library(
        library=in_folder(paths["library"]),
        header=in_folder(paths["header"]),
        weights=tuple(map(in_folder, paths["weights"])),
        manifest=json.loads(in_folder(paths["manifest"]).read_bytes()),
    )


def build(
    model: Any,
    example_inputs: Any = None,
    *,
    output_dir: PathLike = "nncc-out",
    name: str | None = None,
    emit: Literal["static", "shared", "xcframework"] = "static",
    **flags: Unpack[Flags],
) -> Library:
    """Writes a library, its C header and its description, as `nncc build` does."""
    _flags.check(build, flags)
    with _command("build", [model], example_inputs, flags, name=name, emit=emit) as arguments:
        return _build_into(Path(output_dir).absolute(), arguments)


def compile(
    model: Any, example_inputs: Any = None, *, seed: int = 0, **flags: Unpack[Flags]
) -> "Model":
    """Builds the model and loads it into this process, to be called with arrays.

    `seed` is for a model that draws random numbers.
    """
    # It needs NumPy, which the command starts faster without.
    from ._model import Model

    _flags.check(compile, flags)
    with (
        tempfile.TemporaryDirectory(prefix="nncc-") as folder,
        _command("build", [model], example_inputs, flags, name="net", emit="shared") as arguments,
    ):
        built = _build_into(Path(folder), [*arguments, "--to-load"])
        return Model(built, flags.get("threads", 0), seed)


def inspect(
    model: Any,
    example_inputs: Any = None,
    *,
    report: PathLike | None = None,
    **flags: Unpack[Flags],
) -> dict[str, Any]:
    """What `nncc inspect --json` prints."""
    _flags.check(inspect, flags)
    with _command("inspect", [model], example_inputs, flags, report=report) as arguments:
        description: dict[str, Any] = json.loads(_program.run(arguments))
    return description


def tune(
    model: Any,
    example_inputs: Any = None,
    *,
    time: float | str | None = None,
    trials: int | None = None,
    device: str | Sequence[str] | None = None,
    cluster: str | None = None,
    estimate: bool = False,
    feed: Any = None,
    report: PathLike | None = None,
    **flags: Unpack[Flags],
) -> Tuning:
    """Searches for faster schedules, and appends them to the log. `model` may be a list of models.

    `time` is in seconds, or a text such as "2m".
    """
    _flags.check(tune, flags)
    with _command(
        "tune",
        model if isinstance(model, list | tuple) else [model],
        example_inputs,
        flags,
        time=time if time is None or isinstance(time, str) else f"{time:f}s",
        trials=trials,
        device=device,
        cluster=cluster,
        estimate=estimate,
        feed=feed,
        report=report,
    ) as arguments:
        found = json.loads(_program.run(arguments))
    return Tuning(
        log=Path(found["log"]),
        trials=found["trials"],
        failures=found["failures"],
        models=tuple(
            TunedModel(**{field: each[field] for field in TunedModel.__annotations__})
            for each in found["models"]
        ),
    )
