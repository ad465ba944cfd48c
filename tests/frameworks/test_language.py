"""The examples for language, and other decoders that onnxruntime-genai's builder writes."""

import os
import subprocess
import sys

import numpy as np
import pytest

from harness import ROOT, onnx_runtime, rms_error

torch = pytest.importorskip("torch", reason="./dev frameworks runs these")
transformers = pytest.importorskip("transformers")

SMALL = {
    "vocab_size": 1024,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 6,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 512,
    "initializer_range": 0.08,
}
DECODERS = {
    "Qwen2": {},
    "Qwen3": {},
    "Gemma2": {"sliding_window": 8, "attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 32},
    "Gemma": {},
}


def python(nncc, *arguments, **options):
    """The cache of downloads stays the user's."""
    own = {name: nncc.environment[name] for name in ("PYTHONPATH", "NNCC_PROGRAM")}
    options["env"] = os.environ | own | options.get("env", {})
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=nncc.folder,
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def example(name):
    return ROOT / "examples" / "language" / f"{name}.py"


def test_chat(nncc):
    questions = "What is the capital of France?\nAnd what is the capital of Italy?\n"
    answers = python(nncc, example("chat"), "smollm", input=questions)
    assert 0 <= answers.find("Paris") < answers.find("Rome")


def test_what_piper_says_is_what_whisper_hears(nncc):
    text = "The old man climbed the stairs every evening."
    python(nncc, example("speak"), text, "sound.wav")
    export = """from optimum.exporters.onnx import main_export
main_export("openai/whisper-tiny", "whisper", do_validation=False)"""
    python(nncc, "-c", export, env={"PYTHONPATH": os.environ["NNCC_TEST_OPTIMUM"]})
    assert python(nncc, example("transcribe"), "whisper", "sound.wav").strip() == text


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-5), ("int4", 0.05)])
@pytest.mark.parametrize("family", DECODERS)
def test_a_decoder_with_random_weights(api, nncc, family, precision, error):
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(**SMALL, **DECODERS[family])
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(nncc.folder / "source")
    transformers.GPT2Tokenizer().save_pretrained(nncc.folder / "source")
    builder = ["-m", "onnxruntime_genai.models.builder", "-p", precision, "-e", "cpu"]
    python(nncc, *builder, "-i", "source", "-o", "built", "-c", "cache")

    path = nncc.folder / "built" / "model.onnx"
    session = onnx_runtime(path)
    sizes = {"sequence_length": "1..32", "past_sequence_length": "0..64"}
    sizes |= {"total_sequence_length": "1..96", "kv_cache_dim": 32}
    ports = [port for port in session.get_inputs() if port.name.startswith("past")]
    names, seen = [port.name for port in ports], 0
    rooms = [12 if "sliding" in port.shape[2] else 0 for port in ports]
    caches = [np.zeros((1, 2, room, 32), np.float32) for room in rooms]
    sizes |= {"past_sliding_length": "0..64" if precision == "int4" else 12} if any(rooms) else {}
    compiled = api.compile(path, dim=sizes, state={"present.*": "past_key_values.*"})
    for count in (21, 1, 1, 5, 1):
        feed = {
            "input_ids": np.random.default_rng(seen).integers(0, 1024, (1, count)),
            "position_ids": np.arange(seen, seen + count)[None],
            "attention_mask": np.ones((1, seen := seen + count), np.int64),
        }
        feed = {port.name: feed[port.name] for port in compiled.inputs}
        expected, *caches = session.run(None, feed | dict(zip(names, caches, strict=True)))
        assert rms_error(compiled(**feed), expected) < error
