"""Short-time power spectra, in blocks, so that a long clip needs little memory."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy.fft

_BLOCK_SAMPLES = 1 << 16  # stays in the processor's cache


def power_blocks(samples: np.ndarray, *, size: int, hop: int) -> Iterator[np.ndarray]:
    """The (frames, bins) power of whole Hann-windowed frames, a few at a time. Too short a clip is zero-padded."""
    if len(samples) < size:
        samples = np.pad(samples, (0, size - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    step = max(1, _BLOCK_SAMPLES // size)
    for start in range(0, len(frames), step):
        magnitudes = np.abs(scipy.fft.rfft(frames[start : start + step] * _hann(size)))
        yield np.square(magnitudes, out=magnitudes)


def mel_power(samples: np.ndarray, *, rate_hz: int, size: int, hop: int, bands: int) -> np.ndarray:
    """(frames, bands), as librosa's `melspectrogram` gives by default: centred frames, unit-area Slaney bands."""
    bank = _mel_bank(rate_hz, size, bands)
    return np.concatenate([block @ bank for block in power_blocks(np.pad(samples, size // 2), size=size, hop=hop)])


def peak(samples: np.ndarray) -> float:
    """The largest magnitude, or 1 for digital silence: dividing by it keeps float32 powers in range."""
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0))) or 1.0


@lru_cache(maxsize=16)
def _hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


@lru_cache(maxsize=16)
def _mel_bank(rate_hz: int, size: int, bands: int) -> np.ndarray:
    # Slaney's scale: 15 equal steps up to 1 kHz, then 27 for each factor of 6.4.
    top_hz, log_step = rate_hz / 2, np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(top_hz / 1000) / log_step if top_hz > 1000 else top_hz * 0.015, bands + 2)
    edges_hz = np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * log_step))
    low, middle, high = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    bins_hz = np.fft.rfftfreq(size, 1 / rate_hz)[:, None]
    triangles = np.minimum((bins_hz - low) / (middle - low), (high - bins_hz) / (high - middle))
    return (np.maximum(triangles, 0) * 2 / (high - low)).astype(np.float32)
