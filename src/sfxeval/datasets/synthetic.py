"""The built-in data set: procedural effects, which need no download."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sfxeval.audio import Audio
from sfxeval.datasets import recipes
from sfxeval.datasets.listing import Clip, Listing, Split
from sfxeval.errors import InputError, suggest
from sfxeval.files import seed_from

CLASSES = tuple(recipes.RECIPES)
REVISION = 1  # raise it when a seed gives another sound


def list_clips(folder: Path, *, seed: int, clips_per_class: int, classes: Sequence[str] | None) -> Listing:
    """The clips that `render` makes, as `<folder>/<id>.wav`. Of each 20, 12 train, 3 validate and 5 are references."""
    labels = CLASSES if classes is None else classes
    for label in labels:
        if label not in CLASSES:
            raise InputError(f'"{label}" is not a class of the synthetic data set; {suggest(label, CLASSES)}')
    if not labels or clips_per_class < 1:
        raise InputError("the synthetic data set needs at least one class, and at least one clip per class")
    clips = [
        Clip(id, str(folder.absolute() / f"{id}.wav"), label, f"{id}, seed {seed}", _side(number))
        for label in set(labels)
        for number in range(clips_per_class)
        for id in [f"{label}/{label}_{number:03}"]
    ]
    return Listing(sorted(clips, key=lambda clip: clip.id), [])


def _side(number: int) -> Split:
    return "test" if number % 4 == 0 else "validation" if number % 20 in (2, 9, 15) else "train"


def render(clip_id: str, *, seed: int) -> Audio:
    """A listed clip: 2 to 4 s of its class, with a faint noise floor as a recording has."""
    rng = np.random.default_rng(seed_from("synthetic", seed, clip_id))
    length = recipes.RATE_HZ // 4 * int(rng.integers(8, 17))
    sound = recipes.RECIPES[clip_id.partition("/")[0]](rng, length)
    sound = sound / np.abs(sound).max() + recipes.noise(rng, length, 40, 1500, order=1) * 10 ** rng.uniform(-3.6, -3.1)
    fade = np.minimum(1, np.minimum(np.arange(length) / 160, np.arange(length)[::-1] / 1600))
    return Audio((sound * fade * rng.uniform(0.35, 0.9)).astype(np.float32), recipes.RATE_HZ)
