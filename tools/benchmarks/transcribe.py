"""Writes whisper-tiny's words, with their times, for each recording of a folder: `AUDIO OUT`. It needs transformers."""

import json
import sys
from pathlib import Path

import soundfile
from transformers import pipeline

if __name__ == "__main__":
    recogniser = pipeline("automatic-speech-recognition", model="openai/whisper-tiny")
    options = {"language": "en", "num_beams": 1}
    for path in sorted(Path(sys.argv[1]).iterdir()):
        if not (out := Path(sys.argv[2], f"{path.stem}.json")).exists():
            samples = soundfile.read(path, dtype="float32")[0]
            out.write_text(json.dumps(recogniser(samples, return_timestamps="word", generate_kwargs=options)))
