"""Reads a text aloud with a Piper voice.

usage: speak.py TEXT SOUND.wav
"""

import json
import sys
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper.phoneme_ids import phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

import nncc

REPOSITORY, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


class Voice:
    def __init__(self, **flags: Unpack[nncc.Flags]) -> None:
        self.path = Path(hf_hub_download(REPOSITORY, VOICE))
        self.config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
        self.rate: int = self.config["audio"]["sample_rate"]
        # The model decides how many frames a sentence takes. 2,500 of them last 29 seconds.
        flags |= {"dim": {"phonemes": "1..1000"}, "limit": {"/Range": 2500}}
        self.model = nncc.compile(self.path, **flags)

    def feeds(self, text: str, noise: float = 1) -> list[dict[str, Any]]:
        """One for each sentence."""
        usual = self.config["inference"]
        scales = [noise * usual["noise_scale"], usual["length_scale"], noise * usual["noise_w"]]
        sentences = EspeakPhonemizer().phonemize(self.config["espeak"]["voice"], text)
        return [
            {
                "input": np.array([ids]),
                "input_lengths": np.array([len(ids)]),
                "scales": np.array(scales, np.float32),
            }
            for ids in (phonemes_to_ids(each, self.config["phoneme_id_map"]) for each in sentences)
        ]

    def say(self, text: str, noise: float = 1) -> Any:
        return np.concatenate([self.model(**feed).ravel() for feed in self.feeds(text, noise)])


if __name__ == "__main__":
    voice = Voice(mcpu="native")
    soundfile.write(sys.argv[2], voice.say(sys.argv[1]), voice.rate)
