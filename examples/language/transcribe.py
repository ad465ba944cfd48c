"""Writes down up to 30 seconds of English speech with Whisper.

usage: transcribe.py FOLDER SOUND.wav      FOLDER is what `optimum-cli export onnx` has written
"""

import json
import sys
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import soundfile
import soxr
from transformers import AutoTokenizer, WhisperFeatureExtractor

import nncc

RATE, SECONDS, MOST_TOKENS = 16_000, 30, 224
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
EIGHT_BITS: nncc.Flags = {"mcpu": "native", "precision": "int8", "weight_type": "int8"}


class Whisper:
    def __init__(self, folder: Path, **flags: Unpack[nncc.Flags]) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(folder, clean_up_tokenization_spaces=False)
        self.extractor = WhisperFeatureExtractor.from_pretrained(folder)
        self.prompt = self.tokenizer.convert_tokens_to_ids(PROMPT)
        self.config = json.loads((folder / "generation_config.json").read_bytes())
        self.encoder = nncc.compile(folder / "encoder_model.onnx", **flags)
        flags["dim"] = {
            "decoder_sequence_length": f"1..{len(PROMPT)}:1",
            "past_decoder_sequence_length": f"0..{MOST_TOKENS + len(PROMPT)}",
            "encoder_sequence_length": 1500,
        }
        flags["state"] = {"present.*": "past_key_values.*"}
        self.decoder = nncc.compile(folder / "decoder_model_merged.onnx", **flags)

    def features(self, samples: Any) -> Any:
        return self.extractor(samples, sampling_rate=RATE, return_tensors="np").input_features

    def transcribe(self, samples: Any) -> str:
        encoded, tokens = self.encoder(self.features(samples)), []
        # The first call fills the caches anew, and the later ones read and extend them.
        scores = self.decoder(np.array([self.prompt]), encoded, np.array([False]))[0, -1]
        scores[self.config["begin_suppress_tokens"]] = -np.inf
        for _ in range(MOST_TOKENS):
            scores[self.config["suppress_tokens"]] = -np.inf
            if (token := int(scores.argmax())) == self.config["eos_token_id"]:
                break
            tokens.append(token)
            scores = self.decoder(np.array([[token]]), encoded, np.array([True]))[0, -1]
        return str(self.tokenizer.decode(tokens)).strip()


def main(folder: Path, sound: Path) -> None:
    channels, rate = soundfile.read(sound, dtype="float32", always_2d=True)
    if len(channels) > SECONDS * rate:
        sys.exit(f"{sound} is longer than {SECONDS} seconds")
    whisper = Whisper(folder, **EIGHT_BITS)
    print(whisper.transcribe(soxr.resample(channels.mean(1), rate, RATE)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
