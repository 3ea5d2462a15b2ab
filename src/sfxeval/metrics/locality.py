"""Whether an edit stayed inside its region, joined the rest smoothly, and did what it was asked to."""

import math

import numpy as np

from sfxeval.audio import Audio
from sfxeval.errors import InputError, suggest
from sfxeval.metrics import spectra

INSTRUCTIONS = ("attenuate", "enhance", "reverberate")
MIN_CHANGE_DB = 1.0  # about the least change of level that listeners notice
_FRAME_S, _BANDS = 0.032, 40
_HOPS_PER_FRAME = 4
_FLOOR = 1e-8  # 80 dB below the reference's maximum
_BORDER_S = 0.01
_TAIL_FRAMES = 25  # 200 ms
_SAME_SOUND_CORRELATION, _DELAY_CORRELATION = 0.4, 0.95
_MIN_LEAN = 0.01


def edit_locality(
    reference: Audio, edited: Audio, *, region_s: tuple[float, float], instruction: str | None = None
) -> dict[str, float]:
    """Four metrics of an edit of `region_s`, from the whole clips; the shorter counts as silent after its end.

    The distances are NaN for a part with no samples, `border_step_db` where the region has no border inside the
    clip, and `edit_success` without an instruction or where the reference is silent all through the region.
    """
    if instruction is not None and instruction not in INSTRUCTIONS:
        raise InputError(f'unknown edit instruction "{instruction}"; {suggest(instruction, INSTRUCTIONS)}')
    if not 0 <= region_s[0] < region_s[1]:
        raise InputError(f"an edit region must start at 0 s or later and end after it starts, not {region_s}")
    rate_hz = reference.rate_hz
    edited = edited.resample(rate_hz)
    duration_s, peak = max(reference.duration_s, edited.duration_s), spectra.peak(reference.samples)
    before, after = (clip.fit(duration_s).samples / peak for clip in (reference, edited))
    start, end = (round(min(time_s, duration_s) * rate_hz) for time_s in region_s)
    floor = _FLOOR * spectra.peak(_power(before, rate_hz))

    def levels_db(samples: np.ndarray) -> np.ndarray:
        return 10 * np.log10(_power(samples, rate_hz).astype(np.float64) + floor)

    def distance_db(*parts: slice) -> float:
        """Each part is cut out before it is analysed, so no frame sees across a border."""
        gaps = [levels_db(after[part]) - levels_db(before[part]) for part in parts if len(before[part])]
        return float(np.sqrt(np.square(np.concatenate(gaps)).mean(axis=1)).mean()) if gaps else math.nan

    inside = slice(start, end)
    if instruction is None or not before[inside].any():
        success = math.nan
    elif instruction == "reverberate":
        success = float(_lingers(_power(before[inside], rate_hz), _power(after[inside], rate_hz)))
    else:
        change_db = _level_db(after[inside]) - _level_db(before[inside])
        success = float((change_db if instruction == "enhance" else -change_db) >= MIN_CHANGE_DB)
    steps = [_step_db(before, after, at, rate_hz) for at in (start, end) if 0 < at < len(before)]
    return {
        "inside_distance_db": distance_db(inside),
        "outside_distance_db": distance_db(slice(start), slice(end, None)),
        "border_step_db": max(steps, default=math.nan),
        "edit_success": success,
    }


def _power(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    hop = max(1, round(_FRAME_S * rate_hz / _HOPS_PER_FRAME))
    return spectra.mel_power(samples, rate_hz=rate_hz, size=_HOPS_PER_FRAME * hop, hop=hop, bands=_BANDS)


def _level_db(samples: np.ndarray, *, floor: float = 1e-30) -> float:
    return 10 * math.log10(np.square(samples, dtype=np.float64).mean() + floor)


def _step_db(before: np.ndarray, after: np.ndarray, at: int, rate_hz: int) -> float:
    """How far the jump in level across a border is from the reference's own jump there."""
    span = max(1, round(_BORDER_S * rate_hz))
    was, now = (
        _level_db(clip[at : at + span], floor=_FLOOR) - _level_db(clip[max(0, at - span) : at], floor=_FLOOR)
        for clip in (before, after)
    )
    return abs(now - was)


def _lingers(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether the same sound is there with a tail: its envelopes follow the reference's past more than its future.

    Gain, a filter or added noise changes past and future alike. A bare delay matches the past too well to be a tail.
    """
    x, y = _band_envelopes(before), _band_envelopes(after)
    lags = range(1, _TAIL_FRAMES + 1)
    past = np.array([np.vdot(x[:-lag], y[lag:]) for lag in lags])
    future = np.array([np.vdot(x[lag:], y[:-lag]) for lag in lags])
    now = np.vdot(x, y)
    delayed = past.max() > max(now, _DELAY_CORRELATION)
    return bool(max(now, past.max()) >= _SAME_SOUND_CORRELATION and (past - future).mean() >= _MIN_LEAN and not delayed)


def _band_envelopes(power: np.ndarray) -> np.ndarray:
    """Compressed as loudness is, centred, and of unit length over all bands, so that a dot product is a correlation."""
    envelopes = power.astype(np.float64) ** 0.3
    envelopes -= envelopes.mean(axis=0)
    return envelopes / (np.linalg.norm(envelopes) or 1)
