"""Decode, mix down, resample and crop: the only code that opens sound files for scoring.

Generators use this module in their own interpreters, so it needs only NumPy and soundfile.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile

from sfxeval.errors import BadClip
from sfxeval.files import atomic, visible_files

SOUNDFILE_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".w64", ".flac", ".ogg", ".oga", ".aiff", ".aif", ".aifc", ".caf"}
)
FFMPEG_SUFFIXES = frozenset({".mp3", ".m4a", ".aac", ".opus"})
MAX_DURATION_S = 900
SILENCE_SPAN = 1e-4  # from lowest to highest sample: about three steps of a 16-bit file
_BLOCK_FRAMES = 1 << 18
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put at least this in the header


@dataclass(frozen=True)
class Audio:
    """Float samples and their rate. Everything that this module returns is mono float32."""

    samples: np.ndarray
    rate_hz: int

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    def cut(self, start_s: float, end_s: float) -> "Audio":
        """The part between two times; shorter where the clip ends first."""
        return Audio(self.samples[round(start_s * self.rate_hz) : round(end_s * self.rate_hz)], self.rate_hz)

    def fit(self, duration_s: float) -> "Audio":
        """Cut or zero-padded at the end to exactly this duration."""
        length = round(duration_s * self.rate_hz)
        return Audio(np.pad(self.samples[:length], (0, max(0, length - len(self.samples)))), self.rate_hz)

    def resample(self, rate_hz: int) -> "Audio":
        """By torchaudio's default filter, which the published embedders' results depend on."""
        if rate_hz == self.rate_hz:
            return self
        down, starts, kernels = _polyphase(self.rate_hz, rate_hz)
        up, taps = kernels.shape
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(self.samples, (taps // 2, taps)), taps)
        result = np.empty(-(-len(self.samples) * up // down), np.float32)
        for phase in range(min(up, len(result))):
            target = result[phase::up]
            target[:] = np.einsum("ij,j->i", windows[starts[phase] :: down][: len(target)], kernels[phase])
        return Audio(result, rate_hz)


@lru_cache(maxsize=8)
def _polyphase(from_hz: int, to_hz: int) -> tuple[int, np.ndarray, np.ndarray]:
    """A Hann-windowed sinc of six zero crossings: the input step, and each output phase's start and taps."""
    crossings, cutoff = 6, 0.99 * min(from_hz, to_hz) / from_hz
    common = math.gcd(from_hz, to_hz)
    up, down = to_hz // common, from_hz // common
    starts, remainders = np.divmod(np.arange(up) * down, up)
    reach = math.ceil(crossings / cutoff)
    t = np.clip(cutoff * (np.arange(-reach, reach + 1) - remainders[:, None] / up), -crossings, crossings)
    return down, starts, (cutoff * np.sinc(t) * np.cos(np.pi * t / (2 * crossings)) ** 2).astype(np.float32)


def sound_files(folder: Path) -> list[Path]:
    """The sound files under a folder, by their suffix in any letter case. Opens none."""
    return [file for file in visible_files(folder) if file.suffix.lower() in SOUNDFILE_SUFFIXES | FFMPEG_SUFFIXES]


def read(path: Path, *, max_s: float | None = None) -> Audio:
    """A file's first `max_s` seconds, or all of it, at its own rate, with the channels averaged.

    Raises `BadClip` with the status `missing`, `undecodable`, `empty`, `too_long` or `not_finite`.
    """
    if not path.is_file():
        raise BadClip("missing", f"{path} is missing")
    decode = _soundfile_blocks if path.suffix.lower() in SOUNDFILE_SUFFIXES else _ffmpeg_blocks
    blocks, length, rate_hz = [], 0, 0
    for block, rate_hz in decode(path):
        with np.errstate(invalid="ignore", over="ignore"):  # reported below
            blocks.append(block.mean(axis=1, dtype=np.float32))
        length += len(block)
        if max_s is not None and length >= max_s * rate_hz:
            break
        if length > MAX_DURATION_S * rate_hz:
            raise BadClip("too_long", f"{path} is longer than the limit of {MAX_DURATION_S} s")
    if not length:
        raise BadClip("empty", f"{path} has no samples")
    audio = Audio(np.concatenate(blocks), rate_hz)
    audio = audio if max_s is None else audio.cut(0, max_s)
    if not (finite := np.isfinite(audio.samples)).all():
        raise BadClip("not_finite", f"{path} has NaN or infinite samples from {finite.argmin() / rate_hz:.2f} s")
    return audio


def _soundfile_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    try:
        with soundfile.SoundFile(path) as file:
            # libsndfile reads what there is of a cut-off WAV or AIFF file, and says so only in its log.
            sizes = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info)
            if sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
                raise BadClip("undecodable", f"{path} is cut off: it has {sizes[2]} of {sizes[1]} bytes of sound")
            while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                yield block, file.samplerate
    except soundfile.LibsndfileError as error:
        raise BadClip("undecodable", f"{path} cannot be decoded: {error.error_string}") from error


def _ffmpeg_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    import av

    try:
        with path.open("rb") as stream, av.open(stream, mode="r") as container:
            if not container.streams.audio:
                raise BadClip("undecodable", f"{path} has no sound track")
            to_float = av.AudioResampler(format="flt")
            for decoded in container.decode(audio=0):
                for frame in to_float.resample(decoded):
                    yield frame.to_ndarray().reshape(frame.samples, -1), frame.sample_rate
    except (av.FFmpegError, OSError) as error:
        raise BadClip("undecodable", f"{path} cannot be decoded: {error.strerror}") from error


def is_silent(audio: Audio) -> bool:
    """True for no samples, digital silence, dither alone or a constant offset."""
    return not len(audio.samples) or float(np.ptp(audio.samples)) < SILENCE_SPAN


def write(path: Path, audio: Audio) -> None:
    """Write a float WAV atomically, with no change of level. Samples are (frames,) or (frames, channels)."""
    with atomic(path) as partial:
        soundfile.write(partial, audio.samples, audio.rate_hz, subtype="FLOAT", format="WAV")
