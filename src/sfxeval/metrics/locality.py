"""Whether an edit stayed inside its region, joined the rest smoothly, and did what it was asked to."""

import math

import numpy as np

from sfxeval.audio import Audio
from sfxeval.errors import InputError, suggest
from sfxeval.metrics import spectra

INSTRUCTIONS = ("attenuate", "enhance", "reverberate")
MIN_CHANGE_DB = 1.0  # about the least change of level that listeners notice
MIN_FILL_DB = 0.5
_FRAME_S, _BANDS = 0.032, 40
_HOPS_PER_FRAME = 4
_FLOOR = 1e-8  # 80 dB below the reference's maximum
_BORDER_S = 0.01
_DECAY_FRAMES = 25  # 200 ms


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
        success = float(_fill_db(levels_db(before[inside]), levels_db(after[inside])) >= MIN_FILL_DB)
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


def _fill_db(before_db: np.ndarray, after_db: np.ndarray) -> float:
    """How much more the edit raised the reference's decays than its peaks, band by band."""
    recent = np.lib.stride_tricks.sliding_window_view(
        np.pad(before_db, ((_DECAY_FRAMES, 0), (0, 0)), mode="edge"), _DECAY_FRAMES + 1, axis=0
    ).max(axis=-1)
    gain = after_db - before_db
    weights = 10 ** ((recent - recent.max()) / 20)
    peaks, decays = weights * (before_db > recent - 3), weights * (before_db < recent - 10)
    if not decays.any():
        return 0.0
    return float(np.average(gain, weights=decays) - np.average(gain, weights=peaks))
