"""What a generator declares, is asked and returns. Needs only Python 3.10, NumPy and soundfile."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from sfxeval.audio import Audio

# The first five are what a `Request` can ask. `envelope`: follows the reference's envelope. `finetune`: can be trained.
CAPABILITIES = ("vary", "morph", "inpaint", "edit", "video", "envelope", "finetune")
INSTRUCTIONS = ("attenuate", "enhance", "reverberate")


@dataclass(frozen=True)
class Request:
    """What to generate. It is asked once, for several seeds."""

    action: str  # vary, morph, inpaint, edit or video
    source: Path  # the reference, which soundfile can read; for `video`, a silent, upright copy at 30 frames a second
    duration_s: float  # of the source, and of the answer
    label: str | None = None  # the reference's class
    text: str = ""  # the class name, the target of a morph, or a video's caption; empty for "no caption"
    strength: float | None = None  # morph: above 0 and below 1, from the reference towards the text
    region_s: tuple[float, float] | None = None  # inpaint and edit: the only part that may change
    instruction: str | None = None  # edit: one of `INSTRUCTIONS`
    hit_times_s: tuple[float, ...] = ()  # video: given to the controls only, since it would give the answer away


@dataclass(frozen=True)
class TrainingClip:
    """A recording to learn from: a sound file, or for a video model a video with its sound."""

    path: Path
    label: str | None = None
    text: str = ""  # the class name or the caption


class Generator:
    """Subclass this, declare what differs, and write `generate`.

    The declarations must be literals. They are read from the source text, so that planning a study imports no model.
    """

    capabilities: ClassVar[tuple[str, ...]] = ("vary",)
    # Settings and their defaults, by what a change makes run again. A study's value must have its default's type.
    model_settings: ClassVar[dict[str, Any]] = {}  # fine-tuning and generation
    sampler_settings: ClassVar[dict[str, Any]] = {}  # generation alone
    finetune_settings: ClassVar[dict[str, Any]] = {}  # fine-tuning, and so generation; under `finetune:` in a study
    # Model settings that are files or folders: name -> the fields of a `Download` that stands in when the study gives
    # no path, or None where the setting may stay empty. They arrive as `Path`s, and their content joins the digest.
    files: ClassVar[dict[str, dict[str, Any] | None]] = {}
    hub_models: ClassVar[tuple[dict[str, Any], ...]] = ()  # `Download`s that upstream code looks up by name
    limits: ClassVar[dict[str, tuple[float, float]]] = {}  # setting -> lowest and highest value, inclusive
    choices: ClassVar[dict[str, tuple[str, ...]]] = {}  # setting -> its valid values
    checkout: ClassVar[tuple[str, ...]] = ()  # paths that the study's `repo:` must hold; empty if none is needed
    environment: ClassVar[str | None] = None  # the stem of its file in envs/
    gpu: ClassVar[bool] = False
    seconds_per_clip: ClassVar[float] = 0.05  # a rough cost, which sizes shards and time limits
    notes: ClassVar[tuple[str, ...]] = ()  # what readers of its numbers must be told
    # Raise this when the same settings give other output. Without it, any edit of the class's file regenerates.
    revision: ClassVar[int | None] = None

    def __init__(self, settings: dict[str, Any], *, repo: Path | None = None, device: str = "cpu") -> None:
        """Keep this cheap, and load nothing. `repo` is already on `sys.path`."""
        self.settings = settings
        self.repo = repo
        self.device = device

    def check(self) -> list[str]:
        """Reasons why these settings cannot work, found without loading the model."""
        return []

    def finetune(self, train: list[TrainingClip], validation: list[TrainingClip], folder: Path, seed: int) -> None:
        """Learn from `train`, and save into `folder`. `load` is not called first.

        `self.settings` holds the model and fine-tune settings. After a kill, `folder` holds what was saved before it.
        """
        raise NotImplementedError

    def load(self, finetuned: Path | None) -> None:
        """Load the model, once a shard. `finetuned` is the folder that `finetune` filled, or None for the base model.

        From here on `self.settings` holds the model and sampler settings.
        """

    def prepare(self, request: Request) -> Any:
        """The work that no seed changes, once a request. Requests with the same source follow one another."""
        return request

    def generate(self, prepared: Any, seed: int) -> Audio:
        """One clip, whole even where only a region changes, with samples of shape (frames,) or (frames, channels).

        It must follow from the request and the seed alone. The global generators of Python, NumPy and torch are seeded
        before each call of `finetune`, `load`, `prepare` and `generate`. Raise `InputError` for a request that this
        model cannot serve: its clips become named failures, and the job goes on.
        """
        raise NotImplementedError
