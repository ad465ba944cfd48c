"""Draws each model's lead as a bar."""

from importlib import import_module
from pathlib import Path


def draw(leads: dict[int, dict[str, float]], path: Path) -> None:
    """`leads` is by thread count, and then by model."""
    import_module("matplotlib").rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "nncc"})
    names = list(next(iter(leads.values())))
    figure = import_module("matplotlib.figure").Figure((7, 1 + 0.28 * len(names)), layout="tight")
    axes, height = figure.subplots(), 0.8 / len(leads)
    for index, (threads, by_model) in enumerate(leads.items()):
        rows = [row - 0.4 + (index + 0.5) * height for row in range(len(names))]
        label = f"{threads} thread{'s' * (threads > 1)}"
        axes.barh(rows, list(by_model.values()), height, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlabel("The fastest peer's time over nncc's")
    axes.legend()
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
