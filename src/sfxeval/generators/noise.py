"""The physics track's control for chance."""

import numpy as np

from sfxeval.audio import Audio
from sfxeval.files import seed_from, sha256
from sfxeval.generators.contract import Generator, Request

RATE_HZ = 16_000


class Noise(Generator):
    """White noise of the video's length."""

    capabilities = ("video",)
    seconds_per_clip = 0.005
    revision = 1

    def prepare(self, request: Request) -> tuple[str, int]:
        return sha256(request.source), round(request.duration_s * RATE_HZ)

    def generate(self, prepared: tuple[str, int], seed: int) -> Audio:
        # Both sides of a pair get the same seed. With that alone they would be equal, and pass every `no_change`.
        video_hash, length = prepared
        rng = np.random.default_rng(seed_from(video_hash, seed))
        return Audio(0.1 * rng.standard_normal(length, np.float32), RATE_HZ)
