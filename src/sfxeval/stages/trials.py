"""What the variation track compares: each reference with the variants of one model or control."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sfxeval import audio
from sfxeval.audio import Audio
from sfxeval.errors import BadClip
from sfxeval.files import digest, seed_from

NOISE_RMS = 0.1


@dataclass(frozen=True)
class Sound:
    """A file, a region of one, or white noise, which is made when needed and never stored."""

    path: str | None = None
    region_s: tuple[float, ...] | None = None
    noise: tuple[int, float, int] | None = None  # seed, duration in seconds, rate

    @property
    def key(self) -> str:
        """Its name within one job's output. The job's digest covers the content."""
        return digest(self.path, self.region_s, self.noise)

    def load(self, root: Path, crop_s: float | None) -> Audio:
        """The part that is scored, at the file's own rate. Raises `BadClip`."""
        if self.noise:
            seed, duration_s, rate_hz = self.noise
            length = round(rate_hz * (duration_s if self.region_s else min(duration_s, crop_s or duration_s)))
            return Audio(NOISE_RMS * np.random.default_rng(seed).standard_normal(length, np.float32), rate_hz)
        path = root / str(self.path)
        start_s, end_s = self.region_s or (0, crop_s)
        sound = audio.read(path, max_s=end_s)
        sound = sound.cut(start_s, end_s) if end_s else sound
        if audio.is_silent(sound):
            raise BadClip("silent", f"{path} is silent" + (f" from {start_s:g} to {end_s:g} s" if end_s else ""))
        return sound

    def scored(self, native: Audio, rate_hz: int, crop_s: float | None) -> Audio:
        """What `load` gave, resampled and, unless it is a region, padded."""
        resampled = native.resample(rate_hz)
        return resampled.fit(crop_s) if crop_s and not self.region_s else resampled


@dataclass(frozen=True)
class Variant:
    number: int
    source: str  # the recording that it comes from: its reference's, unless it is a real clip
    sound: Sound | None = None
    status: str = "ok"  # as far as is known before its file is opened
    detail: str | None = None


@dataclass(frozen=True)
class Trial:
    control: str | None  # None for a model's own variants
    item: dict[str, Any]  # of the task's requests
    variants: list[Variant]


def reference_sound(item: dict[str, Any]) -> Sound:
    return Sound(item["path"], _region(item["request"]["region_s"]))


def model_trials(requests: dict[str, Any], shard: dict[str, Any], sources: list[str]) -> list[Trial]:
    clips: dict[tuple[str, str | None], dict[int, Any]] = defaultdict(dict)
    for clip in shard["clips"]:
        clips[clip["id"], clip["condition"]][clip["variant"]] = clip
    trials = []
    for item in _items(requests, sources):
        variants = []
        for number, _ in item["seeds"]:
            # Nothing is generated for a bad reference.
            clip = clips[item["id"], item["condition"]].get(number, {"status": "missing"})
            sound = Sound(clip["path"], _region(item["request"]["region_s"])) if clip["status"] == "ok" else None
            variants.append(Variant(number, item["source"], sound, clip["status"], clip.get("detail")))
        trials.append(Trial(None, item, variants))
    return trials


def control_trials(requests: dict[str, Any], sources: list[str] | None = None) -> list[Trial]:
    trials = []
    for item in _items(requests, sources):
        reference = reference_sound(item)
        start_s, end_s = reference.region_s or (0, item["request"]["duration_s"])
        sounds = {
            "copy": [(item["source"], reference) for _ in item["seeds"]],
            "noise": [
                (item["source"], Sound(None, reference.region_s, (seed_from(seed), end_s - start_s, item["rate_hz"])))
                for _, seed in item["seeds"]
            ],
        }
        for control, reals in item["controls"].items():
            known = [(requests["real"][id_], region) for id_, region in reals]
            sounds[control] = [(real["source"], Sound(real["path"], _region(region))) for real, region in known]
        for control, pairs in sounds.items():
            variants = [Variant(number, *pair) for (number, _), pair in zip(item["seeds"], pairs, strict=False)]
            trials.append(Trial(control, item, variants))
    return trials


def _items(requests: dict[str, Any], sources: list[str] | None) -> list[dict[str, Any]]:
    wanted = set(sources or ())
    return [item for item in requests["items"] if sources is None or item["id"] in wanted]


def _region(span: list[float] | None) -> tuple[float, ...] | None:
    return tuple(span) if span else None
