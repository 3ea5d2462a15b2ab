"""RMS envelopes of 16 kHz clips, and how alike two are. The shorter of two counts as silent after its end."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_SIZE, _HOP = 1024, 160
_DTW_STRIDE = 2  # frames of 64 ms lose nothing at a step of 20 ms
_DTW_BAND = 10  # steps: 200 ms either way


def rms_envelope(samples: np.ndarray) -> np.ndarray:
    """The RMS of centred frames of 64 ms, every 10 ms."""
    unit = math.gcd(_SIZE, _HOP)
    pieces = np.pad(samples, _SIZE // 2)[: (len(samples) + _SIZE) // unit * unit].reshape(-1, unit)
    energies = np.einsum("ij,ij->i", pieces, pieces, dtype=np.float64)
    return np.sqrt(sliding_window_view(energies, _SIZE // unit)[:: _HOP // unit].sum(axis=1) / _SIZE)


def correlation(reference: np.ndarray, variant: np.ndarray) -> float:
    """Pearson's r. NaN if the reference is flat; 0 if only the variant is."""
    x, y = _side_by_side(reference, variant, margin=0)
    if not np.ptp(x):
        return math.nan
    if not np.ptp(y):
        return 0.0
    x, y = x - x.mean(), y - y.mean()
    return float(np.clip((x * y).sum() / math.sqrt((x * x).sum() * (y * y).sum()), -1, 1))


def dtw_distance(reference: np.ndarray, variant: np.ndarray) -> float:
    """The least sum of absolute differences along a warping path within the band, per step of the reference.

    Each envelope is scaled to a peak of 1 and has silence on both sides.
    """
    reference, variant = (values[::_DTW_STRIDE] / (values.max() or 1) for values in (reference, variant))
    x, y = _side_by_side(reference, variant, margin=2 * _DTW_BAND)
    width = 2 * _DTW_BAND + 1
    costs = np.abs(x[_DTW_BAND:-_DTW_BAND, None] - sliding_window_view(y, width))
    # Moving along a row costs a difference of running sums, so a whole row is one running minimum.
    through = np.cumsum(costs, axis=1)
    before = np.pad(through[:, :-1], ((0, 0), (1, 0)))
    totals = np.append(np.zeros(width), np.inf)
    diagonal, above = totals[:-1], totals[1:]
    for row_before, row_through in zip(before, through, strict=True):
        np.add(np.minimum.accumulate(np.minimum(diagonal, above) - row_before), row_through, out=diagonal)
    return float(totals.min()) / len(reference)


def _side_by_side(reference: np.ndarray, variant: np.ndarray, *, margin: int) -> np.ndarray:
    both = np.zeros((2, max(len(reference), len(variant)) + 2 * margin))
    both[0, margin : margin + len(reference)] = reference
    both[1, margin : margin + len(variant)] = variant
    return both
