"""Chats with SmolLM2 in 4 bits. Each line of the standard input is a message.

usage: chat.py FOLDER      downloads and converts the model into FOLDER, unless it is there
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

import nncc

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = "config.json generation_config.json tokenizer.json tokenizer_config.json model.safetensors"
AT_ONCE, CONTEXT, LONGEST_ANSWER = 128, 2048, 200


def download(folder: Path) -> None:
    if (folder / "genai_config.json").exists():
        return
    paths = [Path(hf_hub_download(REPOSITORY, name)) for name in FILES.split()]
    with tempfile.TemporaryDirectory() as cache:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p=int4", "-e=cpu"]
        places = [f"-i={paths[0].parent}", f"-o={folder}", f"-c={cache}"]
        subprocess.run([*builder, *places], check=True, stdout=sys.stderr)


class Decoder:
    """Gives the scores of the next token. Only tokens that its cache lacks are computed."""

    def __init__(self, folder: Path, **flags: Unpack[nncc.Flags]) -> None:
        sizes: dict[str, int | str] = {
            "sequence_length": f"1..{AT_ONCE}",
            "past_sequence_length": f"0..{CONTEXT}",
            "total_sequence_length": f"1..{CONTEXT + AT_ONCE}",
            "kv_cache_dim": 64,
        }
        flags |= {"dim": sizes, "state": {"present.*": "past_key_values.*"}}
        self.model = nncc.compile(folder / "model.onnx", **flags)
        self.seen: list[int] = []

    def start(self, tokens: list[int]) -> Any:
        pairs = enumerate(zip(self.seen, tokens[:-1], strict=False))
        kept = next((i for i, (a, b) in pairs if a != b), min(len(self.seen), len(tokens) - 1))
        self.model.state.cut(kept, axis=2)
        del self.seen[kept:]
        return [self.add(tokens[i : i + AT_ONCE]) for i in range(kept, len(tokens), AT_ONCE)][-1]

    def add(self, tokens: list[int]) -> Any:
        self.seen += tokens
        mask = np.ones((1, len(self.seen)), np.int64)
        return self.model(input_ids=np.array([tokens]), attention_mask=mask)[0, -1]


def answer(decoder: Decoder, prompt: list[int], end: int) -> Iterator[int]:
    scores = decoder.start(prompt)
    for _ in range(LONGEST_ANSWER):
        if (token := int(scores.argmax())) == end:
            return
        yield token
        scores = decoder.add([token])


def main(folder: Path) -> None:
    download(folder)
    tokenizer, decoder = AutoTokenizer.from_pretrained(folder), Decoder(folder, mcpu="native")
    messages = []
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        if len(prompt) + LONGEST_ANSWER > CONTEXT:
            sys.exit(f"the conversation no longer fits {CONTEXT} tokens")
        text = tokenizer.decode(list(answer(decoder, prompt, tokenizer.eos_token_id)))
        messages.append({"role": "assistant", "content": text})
        print(text, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
