"""Signal steps that ImageBind, VGGish and CNN14 share. All three listen at 16 kHz."""

import numpy as np
import torch

from sfxeval.audio import Audio

RATE_HZ = 16_000
HOP = 160
FRAME = 400
FFT = 512


def zero_pad(samples: np.ndarray, length: int) -> np.ndarray:
    """Append zeros up to `length`; longer input is kept whole."""
    return np.pad(samples, (0, max(0, length - len(samples))))


def centred_waveform(clip: Audio) -> np.ndarray:
    """As audioldm_eval reads a file: without its mean, then resampled, then padded to at least 2 s."""
    centred = Audio(clip.samples - np.float32(clip.samples.mean(dtype=np.float64)), clip.rate_hz)
    return zero_pad(centred.resample(RATE_HZ).samples, 2 * RATE_HZ)


def power_spectrum(frames: torch.Tensor, *, periodic: bool) -> torch.Tensor:
    """Of Hann-windowed frames along the last axis, each zero-padded to `FFT` samples."""
    window = torch.hann_window(frames.shape[-1], periodic=periodic, dtype=frames.dtype, device=frames.device)
    spectrum = torch.fft.rfft(frames * window, FFT)
    return spectrum.real.square() + spectrum.imag.square()


def htk_bank(bands: int, *, low_hz: float, high_hz: float) -> torch.Tensor:
    """Triangles of height 1 that are linear on the HTK mel scale, as (bins, bands), in float64."""
    bins = np.log1p(np.fft.rfftfreq(FFT, 1 / RATE_HZ) / 700)  # the scale's factor cancels
    edges, step = np.linspace(np.log1p(low_hz / 700), np.log1p(high_hz / 700), bands + 2, retstep=True)
    return torch.from_numpy(np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / step))
