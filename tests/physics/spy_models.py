"""Video models for the tests, copied beside a study. They note what they are given in calls.jsonl."""

import json
from pathlib import Path

import numpy as np

from sfxeval.audio import Audio
from sfxeval.errors import InputError
from sfxeval.generators import Generator


def note(**call):
    with Path(__file__).with_name("calls.jsonl").open("a") as calls:
        print(json.dumps(call, default=str), file=calls)


class Spy(Generator):
    """A ping at 0.5 s, whose pitch follows the caption and the fine-tune."""

    capabilities = ("video", "finetune")
    sampler_settings = {"length_s": 1.5, "refuses_from": 99}

    def finetune(self, train, validation, folder, seed):
        note(train=[(clip.path.name, clip.text) for clip in train], validation=len(validation))

    def load(self, finetuned):
        self.tuned = finetuned is not None

    def prepare(self, request):
        note(source=request.source, text=request.text, hits=request.hit_times_s, tuned=self.tuned)
        return 800 if "small" in request.text else 400

    def generate(self, pitch_hz, seed):
        note(seed=seed)
        if seed >= self.settings["refuses_from"]:
            raise InputError("too many seeds")
        since_s = np.maximum(0, np.arange(round(16_000 * self.settings["length_s"])) / 16_000 - 0.5)
        return Audio(0.5 * np.sin(2 * np.pi * pitch_hz * since_s) * np.exp(-10 * since_s), 16_000)
