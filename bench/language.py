"""Races the examples for chat, transcription and speech against those models' own runtimes.

usage: language.py THREADS chat|whisper|piper|kokoro|kokoro_int8 FOLDER

FOLDER keeps the converted models. For Whisper it needs `whisper-tiny`, as Optimum exports it.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nncc
from engines import open_session
from turns import error_of, ratio, take_turns

sys.path.append(str(Path(__file__).parent.parent / "examples" / "language"))

Step = Callable[[list[int]], Any]
ROUNDS, PROMPT, ANSWER, LONG = 7, 128, 16, 1000
DURATIONS = "/encoder/Round_output_0"
PITCH = "/encoder/F0_proj/Conv_output_0"
SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"
TEXT = (
    "The old lighthouse keeper climbed the stairs every evening to light the lamp. Ships from many "
    "countries passed the island in those years, and none of them was ever lost in the fog."
)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(what: str, own: Callable[[], object], peer: Callable[[], object]) -> None:
    times, others = take_turns({"nncc": own, "peer": peer}, ROUNDS).values()
    lead = ratio(others, times)
    print(f"{what}: nncc {min(times):.0f} ms, the peer {min(others):.0f} ms, lead {lead:.2f}")


def check(what: str, got: Any, expected: Any, tolerance: float) -> None:
    print(f"{what}: error {(error := error_of(got, expected)):.1e}")
    if not error <= tolerance:
        sys.exit("the result is wrong")


def seconds_to_read(size: int, threads: int) -> float:
    """That many bytes, by the faster of a sum and a product, which reads several streams."""
    torch = importlib.import_module("torch")
    torch.set_num_threads(threads)
    matrix = torch.ones(size // 4 // 2**16, 2**16)
    ways = (matrix.sum, partial(torch.mv, matrix, matrix[0]))
    time.sleep(0.2)
    return min(statistics.median(seconds(way) for _ in range(ANSWER)) for way in ways)


def conversation(step: Step) -> list[float]:
    """The seconds for a token: of a prompt, after it, and after a long one."""
    prompt = np.random.default_rng(0).integers(100, 40_000, PROMPT).tolist()

    def decode() -> float:
        return seconds(lambda: [step(prompt[:1]) for _ in range(ANSWER)]) / ANSWER

    times = [seconds(lambda: step(prompt)) / PROMPT, decode()]
    for _ in range(LONG // PROMPT):
        step(prompt)
    return [*times, decode()]


def chat(threads: int, folder: Path) -> None:
    example, genai = map(importlib.import_module, ("chat", "onnxruntime_genai"))
    example.download(folder := folder / "smol-genai")
    decoder = example.Decoder(folder, mcpu="native", threads=threads)
    config = genai.Config(str(folder))
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = genai.Model(config)

    def own() -> Step:
        decoder.model.reset()
        decoder.seen.clear()
        return partial(decoder.add)

    def peer() -> Step:
        settings = genai.GeneratorParams(model)
        settings.set_search_options(max_length=example.CONTEXT)
        generator = genai.Generator(model, settings)

        def step(tokens: list[int]) -> Any:
            generator.append_tokens(np.array(tokens, np.int32))
            return generator.get_logits()[0, -1]

        return step

    tokens = example.AutoTokenizer.from_pretrained(folder).encode(TEXT)
    check("scores", own()(tokens), peer()(tokens), 0.1)
    weights = decoder.model.manifest["weights_bytes"]
    rounds, readings = [], []
    for _ in range(ROUNDS):
        readings.append(seconds_to_read(weights, threads))
        rounds.append([conversation(own()), conversation(peer())])
    times = np.array(rounds)
    for i, what in enumerate(("prompt", "decoding", f"decoding at {LONG} tokens")):
        rates, lead = 1 / np.median(times[..., i], 0), np.median(times[:, 1, i] / times[:, 0, i])
        print(f"{what}: nncc {rates[0]:.0f} tokens/s, the peer {rates[1]:.0f}, lead {lead:.2f}")
    print(
        f"decoding reads {weights / 1e6:.0f} MB of weights at "
        f"{ratio(readings, times[:, 0, 1].tolist()):.0%} of the speed of memory, "
        f"which is {weights / statistics.median(readings) / 1e9:.1f} GB/s"
    )


def piper(threads: int, _: Path) -> None:
    voice = importlib.import_module("speak").Voice(mcpu="native", threads=threads)
    feed, session = voice.feeds(TEXT, noise=0)[0], open_session(voice.path, threads)
    check("sound", voice.model(**feed), session.run(None, feed)[0], 5e-3)
    report("a sentence", lambda: voice.model(**feed), lambda: session.run(None, feed))


def kokoro(name: str, tolerance: float, threads: int, folder: Path) -> None:
    """A tiny change can turn a phase from pi to -pi, or round a duration the other way, and ONNX
    Runtime then differs from itself. So for the check, nncc takes those two from the peer."""
    hub, onnx = map(importlib.import_module, ("huggingface_hub", "onnx"))
    path = Path(hub.hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{name}.onnx"))
    random = np.random.default_rng(0)
    feed: dict[str, Any] = {
        "input_ids": np.pad(random.integers(43, 69, (1, 48)), [(0, 0), (1, 1)]),
        "style": random.normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }
    flags: nncc.Flags = {"mcpu": "native", "threads": threads, "limit": {"/encoder/Range": 1200}}
    flags["dim"] = {"sequence_length": "3..512"}
    model, session = nncc.compile(path, **flags), open_session(path, threads)
    print(f"samples: nncc {model(**feed).size}, the peer {session.run(None, feed)[0].size}")
    report("a sentence", lambda: model(**feed), lambda: session.run(None, feed))

    opened, cuts = onnx.load(path), [DURATIONS, SPECTRUM]
    opened.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, (PITCH, *cuts)))
    onnx.save(opened, folder / "kokoro.onnx")
    sound, pitch, *inside = open_session(folder / "kokoro.onnx", threads).run(None, feed)
    feed |= zip(cuts, inside, strict=True)
    flags |= {"inputs": cuts, "shape": {cut: feed[cut].shape for cut in cuts}}
    flags |= {"outputs": [PITCH, "waveform"], "dim": {"sequence_length": feed["input_ids"].size}}
    cut_model = nncc.compile(path, **flags)
    own = cut_model(*(feed[port.name] for port in cut_model.inputs))
    for what, got, expected in zip(("pitch", "sound"), own, (pitch, sound), strict=True):
        print(f"{what}: RMS error {(error := np.std(got - expected) / np.std(expected)):.1e}")
        if not error <= tolerance:
            sys.exit("the result is wrong")


def whisper(threads: int, folder: Path) -> None:
    names = ("speak", "transcribe", "ctranslate2", "torch")
    speak, example, ctranslate2, torch = map(importlib.import_module, names)
    torch.set_num_threads(threads)
    voice = speak.Voice(mcpu="native")
    samples = example.soxr.resample(voice.say(TEXT, noise=0), voice.rate, example.RATE)
    load = partial(example.Whisper, folder / "whisper-tiny", threads=threads)
    expected = load(mcpu="native").transcribe(samples)
    own = load(**example.EIGHT_BITS)
    if not (converted := folder / "whisper-ctranslate2").exists():
        converter = ctranslate2.converters.TransformersConverter("openai/whisper-tiny")
        converter.convert(str(converted), quantization="int8")
    model = ctranslate2.models.Whisper(str(converted), compute_type="int8", intra_threads=threads)

    def peer() -> str:
        features = ctranslate2.StorageView.from_array(np.ascontiguousarray(own.features(samples)))
        (result,) = model.generate(features, [own.prompt], beam_size=1)
        return str(own.tokenizer.decode(result.sequences_ids[0])).strip()

    print(f"float32: {expected}\nnncc:    {(got := own.transcribe(samples))}\npeer:    {peer()}")
    if got != expected:
        sys.exit("the result is wrong")
    report(f"{len(samples) / example.RATE:.1f} s of speech", lambda: own.transcribe(samples), peer)


if __name__ == "__main__":
    races: dict[str, Callable[[int, Path], None]] = {
        "chat": chat,
        "whisper": whisper,
        "piper": piper,
        "kokoro": partial(kokoro, "model", 1e-3),
        # Noise of 1e-5 in this file's first layer moves ONNX Runtime's own encoder by a tenth.
        "kokoro_int8": partial(kokoro, "model_quantized", 0.3),
    }
    races[sys.argv[2]](int(sys.argv[1]), Path(sys.argv[3]))
