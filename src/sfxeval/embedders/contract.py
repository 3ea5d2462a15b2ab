"""What an embedder is given and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from sfxeval.audio import Audio


@dataclass(frozen=True)
class Embedding:
    """One clip, as an embedder hears it."""

    rows: np.ndarray  # (n, width), n >= 1: the samples that this clip gives to FAD and KAD
    vector: np.ndarray  # (width,): for alignment and diversity; of any length, since cosines normalise it
    logits: np.ndarray | None = None  # (classes,), from a classifier


class Embedder:
    """Subclass this and write `embed`."""

    sample_rate_hz: ClassVar[int] = 16_000  # scoring resamples to this before it pads

    def __init__(self, *, weights: Path | None = None, precision: str = "exact") -> None:
        """Load the network. `precision` is `exact` (float32) or `fast` (bfloat16)."""
        self.weights = weights
        self.precision = precision

    def embed(self, clips: Sequence[Audio]) -> list[Embedding]:
        """One embedding for each mono clip, whatever its length and rate, and whatever else is in the batch."""
        raise NotImplementedError
