"""Races models that keep state against ONNX Runtime, after comparing each of their steps.

usage: streams.py THREADS silero SILERO_VAD.onnx
       streams.py THREADS gpt2 MODEL.onnx      exports distilgpt2 there, unless the file exists
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import nncc
from engines import open_session
from turns import error_of, ratio, take_turns

Stream = Callable[[], list[Any]]
TOLERANCE = 1e-3
# "The quick brown fox jumps over the lazy"
PROMPT = np.array([[464, 2068, 7586, 21831, 18045, 625, 262, 16931]])
TOKENS, LAYERS, HEADS, DEPTH = 64, 6, 12, 64


def silero(path: Path, threads: int) -> tuple[Stream, Stream]:
    """Ten seconds at 16 kHz of a buzz that comes and goes. Each chunk repeats 64 samples."""
    time = np.arange(160_000) / 16_000
    phase = 2 * np.pi * (130 * time + 6 * np.sin(5 * time))
    buzz = sum(np.sin(k * phase) * np.sin(k * time) ** 2 / k for k in range(1, 25))
    sound = (0.2 * buzz * (np.sin(3 * time) > 0)).astype(np.float32)
    chunks = [sound[None, start : start + 576] for start in range(0, len(sound) - 576, 512)]
    session, rate = open_session(path, threads), np.array(16_000)
    model = nncc.compile(
        path,
        mcpu="native",
        threads=threads,
        shape={"input": (1, 576)},
        bind={"sr": 16_000},
        state={"stateN": "state"},
    )

    def own() -> list[Any]:
        model.reset()
        return [model(chunk) for chunk in chunks]

    def peer() -> list[Any]:
        steps, state = [], np.zeros((2, 1, 128), np.float32)
        for chunk in chunks:
            speech, state = session.run(None, {"input": chunk, "state": state, "sr": rate})
            steps.append(speech)
        return steps

    return own, peer


def export_gpt2(path: Path) -> None:
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def step(module: Any, tokens: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = module.network(tokens, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    module = type("Step", (torch.nn.Module,), {"forward": step})()
    module.network = network
    parts = range(2 * LAYERS)
    torch.onnx.export(
        module.eval(),
        (torch.tensor(PROMPT), [torch.zeros(1, HEADS, 5, DEPTH) for _ in parts]),
        path,
        input_names=["tokens", *(f"past.{i}" for i in parts)],
        output_names=["logits", *(f"present.{i}" for i in parts)],
        dynamic_shapes=({1: "length"}, [{2: "seen"} for _ in parts]),
        verbose=False,
    )


def generate(step: Callable[[Any], Any]) -> list[Any]:
    steps = [step(PROMPT)]
    while len(steps) < TOKENS:
        steps.append(step(steps[-1].argmax(-1)))
    return steps


def gpt2(path: Path, threads: int) -> tuple[Stream, Stream]:
    if not path.exists():
        export_gpt2(path)
    session = open_session(path, threads)
    names = [port.name for port in session.get_inputs()[1:]]
    model = nncc.compile(
        path,
        mcpu="native",
        threads=threads,
        dim={"length": "1..64:1", "seen": "0..960:64"},
        state={"present.*": "past.*"},
    )

    def own() -> list[Any]:
        model.reset()
        return generate(model)

    def peer() -> list[Any]:
        past = dict.fromkeys(names, np.zeros((1, HEADS, 0, DEPTH), np.float32))

        def step(tokens: Any) -> Any:
            logits, *present = session.run(None, {"tokens": tokens} | past)
            past.update(zip(names, present, strict=True))
            return logits

        return generate(step)

    return own, peer


def main(threads: int, kind: str, path: Path) -> None:
    own, peer = {"silero": silero, "gpt2": gpt2}[kind](path, threads)
    got, expected = np.stack(own()), np.stack(peer())
    error = error_of(got, expected)
    times, others = take_turns({"nncc": own, "peer": peer}).values()
    print(
        f"{len(got)} steps with values from {got.min():.3g} to {got.max():.3g}, error {error:.1e}: "
        f"nncc {min(times):.1f} ms, ONNX Runtime {min(others):.1f} ms, "
        f"lead {ratio(others, times):.2f}"
    )
    if not error <= TOLERANCE:
        sys.exit("the result is wrong")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
