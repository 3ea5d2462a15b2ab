"""What a game engine's random container gives for free: the reference at a random pitch, gain, tone and timing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sfxeval.audio import Audio, read
from sfxeval.generators import _dsp as dsp
from sfxeval.generators.contract import Generator, Request

_BLOCK_S = 0.005
_FADE_S = 0.008


@dataclass(frozen=True)
class _Reference:
    spectrum: np.ndarray
    length: int
    rate_hz: int
    triggers: np.ndarray  # the first sample of each event


class Jitter(Generator):
    """An engine changes pitch by playing faster or slower, but triggers each event on time.

    So the reference is cut just before its onsets, and each piece is played at the new speed from its own start.
    """

    capabilities = ("vary",)
    sampler_settings = {
        "pitch_semitones": 2.0,
        "gain_db": 3.0,
        "filter_db": 4.0,
        "delay_ms": 15.0,
        "retrigger_s": 0.3,
    }
    limits = {
        "pitch_semitones": (0, 12),
        "gain_db": (0, 24),
        "filter_db": (0, 24),
        "delay_ms": (0, 1000),
        "retrigger_s": (0.05, 900),
    }
    seconds_per_clip = 0.02
    notes = ("Replays the reference itself at a random pitch, gain and tone, with each event triggered on time.",)
    revision = 1

    def prepare(self, request: Request) -> _Reference:
        audio = read(request.source)
        size = dsp.fast_length(len(audio.samples) + 16_384)  # room for the filter's tail, and a fine choice of speeds
        triggers = _triggers(audio, self.settings["retrigger_s"])
        return _Reference(np.fft.rfft(audio.samples, size), len(audio.samples), audio.rate_hz, triggers)

    def generate(self, prepared: _Reference, seed: int) -> Audio:
        rng = np.random.default_rng(seed)
        settings, rate_hz = self.settings, prepared.rate_hz
        # Never under a quarter of the range, which would be heard as the same sound again.
        semitones = settings["pitch_semitones"] * rng.uniform(0.25, 1) * rng.choice([-1, 1])
        size = 2 * (len(prepared.spectrum) - 1)
        new_size = dsp.fast_length(size / 2 ** (semitones / 12))
        stretch = new_size / size
        corner_hz, tone_db = 500 * 8 ** rng.random(), settings["filter_db"] * rng.uniform(-1, 1)
        gain = dsp.from_db(settings["gain_db"] * rng.uniform(-1, 1)) * stretch
        spectrum = prepared.spectrum * (gain * dsp.shelf(size, rate_hz, corner_hz=corner_hz, gain_db=tone_db))
        played = np.fft.irfft(spectrum, new_size)

        most_delay = min(settings["delay_ms"] / 1000 * rate_hz, prepared.length / 10)
        delays = rng.uniform(0, most_delay, len(prepared.triggers)).astype(int)
        starts = np.minimum(np.maximum.accumulate(prepared.triggers + delays), prepared.length)
        edges = (np.append(prepared.triggers, prepared.length) * stretch).astype(int)
        fade = dsp.fade_in(round(_FADE_S * rate_hz))
        result = np.zeros(prepared.length + len(fade), np.float32)
        for event, (start, end) in enumerate(zip(starts, [*starts[1:], prepared.length], strict=True)):
            length = end + len(fade) - start
            piece = played[edges[event] : max(edges[event + 1], edges[event] + 1)][:length]
            piece = np.pad(piece, (0, length - len(piece)), mode="reflect")  # reading on would strike the next onset
            if event:
                piece[: len(fade)] *= fade
            piece[length - len(fade) :] *= fade[::-1]
            result[start : start + length] += piece
        return Audio(result[: prepared.length], rate_hz)


def _triggers(audio: Audio, longest_s: float) -> np.ndarray:
    """Cuts at most `longest_s` apart, each a fade's length before the sharpest rise within reach."""
    block = max(1, round(_BLOCK_S * audio.rate_hz))
    power = dsp.block_power(np.diff(audio.samples, prepend=np.float32(0)), block)
    level = np.log(power + 1e-5 * power.max() + 1e-20)
    rise = np.pad(level[4:] - level[2:-2], (0, min(4, len(level))))  # over the third and fourth block from here
    reach = max(3, round(longest_s / _BLOCK_S))
    cuts = [0]
    while cuts[-1] + reach < len(level):
        first = cuts[-1] + reach // 3
        cuts.append(first + int(rise[first : cuts[-1] + reach].argmax()))
    return np.array(cuts) * block
