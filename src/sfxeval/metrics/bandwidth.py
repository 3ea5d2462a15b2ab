"""How far up a clip's spectrum reaches."""

import math

import numpy as np
import scipy.fft

from sfxeval.audio import Audio
from sfxeval.metrics import spectra

_FRAME_S = 0.02
_RANGE = 1e-6  # 60 dB


def bandwidth_hz(audio: Audio) -> float:
    """The highest frequency at which the mean spectrum is within 60 dB of its maximum; NaN for silence.

    A share of the energy would not do: most sounds have 99% of theirs below any codec's or model's cut-off.
    """
    if not len(audio.samples):
        return math.nan
    samples = audio.samples / spectra.peak(audio.samples)
    samples -= samples.mean()
    size = scipy.fft.next_fast_len(max(2, round(_FRAME_S * audio.rate_hz)), real=True)
    power = np.sum([block.sum(axis=0) for block in spectra.power_blocks(samples, size=size, hop=size // 2)], axis=0)
    above = np.flatnonzero(power > _RANGE * power.max())
    return float(max(above[-1], 1) * audio.rate_hz / size) if len(above) else math.nan
