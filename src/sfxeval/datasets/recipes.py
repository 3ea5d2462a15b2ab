"""How each class of the synthetic data set is made. A recipe draws one object or scene, then plays it."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

RATE_HZ = 32_000


def noise(rng: Generator, length: int, low_hz: float, high_hz: float, *, order: int = 2) -> np.ndarray:
    """Band-limited noise of unit RMS."""
    return _unit(_band(rng.standard_normal(length, np.float32), low_hz, high_hz, order=order))


def _band(sound: np.ndarray, low_hz: float, high_hz: float, *, order: int = 2) -> np.ndarray:
    hz = np.fft.rfftfreq(len(sound), 1 / RATE_HZ).astype(np.float32) + 1e-3
    gain = 1 / np.sqrt((1 + (low_hz / hz) ** (2 * order)) * (1 + (hz / high_hz) ** (2 * order)))
    return np.fft.irfft(np.fft.rfft(sound) * gain, len(sound))


def _unit(sound: np.ndarray) -> np.ndarray:
    return sound / sound.std()


def _times(length: int) -> np.ndarray:
    return np.arange(length, dtype=np.float32) / RATE_HZ


def _draw(rng: Generator, low: float, high: float) -> float:
    """Uniform on a log scale, as pitch and time are heard."""
    return float(low * (high / low) ** rng.random())


def _wander(rng: Generator, length: int, rate_hz: float, depth: float) -> np.ndarray:
    """A factor that drifts around 1."""
    knots = np.exp(depth * rng.standard_normal(int(length / RATE_HZ * rate_hz) + 2))
    return np.interp(_times(length) * rate_hz, np.arange(len(knots)), knots).astype(np.float32)


def _burst(rng: Generator, low_hz: float, high_hz: float, decay_s: float, attack_s: float = 0.0005) -> np.ndarray:
    t = _times(1024 * (1 + int(8 * (decay_s + attack_s) * RATE_HZ / 1024)))
    return noise(rng, len(t), low_hz, high_hz) * np.exp(-t / decay_s) * np.minimum(1, t / attack_s)


def _ring(rng: Generator, modes_hz: np.ndarray, decay_s: float) -> np.ndarray:
    """A struck body, whose higher modes die sooner."""
    t = _times(int(7 * decay_s * RATE_HZ))
    sound = np.zeros_like(t)
    for hz in modes_hz[modes_hz < 0.47 * RATE_HZ].tolist():
        damping = float(hz / modes_hz[0]) ** 0.6
        part = t[: int(len(t) / damping)]
        sound[: len(part)] += rng.uniform(0.3, 1) * np.sin(2 * np.pi * hz * part) * np.exp(-part * damping / decay_s)
    return sound


def _add(sound: np.ndarray, event: np.ndarray, at_s: float) -> None:
    part = sound[int(at_s * RATE_HZ) :][: len(event)]
    part += event[: len(part)]


def _beats(rng: Generator, length: int, period_s: float, looseness: float) -> np.ndarray:
    times = rng.uniform(0.08, 0.35) + np.cumsum([0, *period_s * np.exp(looseness * rng.standard_normal(40))])
    return times[times < length / RATE_HZ - 0.3]


def _convolve(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = 8000 * -(-(len(sound) + len(response)) // 8000)
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size), size)[: len(sound)]


def _room(rng: Generator, sound: np.ndarray) -> np.ndarray:
    response = _burst(rng, 100, _draw(rng, 2000, 7000), _draw(rng, 0.02, 0.1), attack_s=0.01)
    return sound + _convolve(sound, response * rng.uniform(0.1, 0.4) / np.linalg.norm(response))


def _patter(rng: Generator, length: int, per_s: float, spread: float, event: np.ndarray) -> np.ndarray:
    """One event at random times and strengths."""
    hits = np.zeros(length, np.float32)
    places = rng.integers(length, size=1 + int(per_s * length / RATE_HZ))
    hits[places] = rng.choice([-1, 1], len(places)) * np.exp(spread * rng.standard_normal(len(places)))
    return _unit(_convolve(hits, event))


def _engine(rng: Generator, length: int) -> np.ndarray:
    """Uneven cylinders that fire into an exhaust pipe, while the throttle moves."""
    throttle = _wander(rng, length, rng.uniform(0.6, 1.5), rng.uniform(0.05, 0.3))
    firings = np.cumsum(_draw(rng, 22, 70) * throttle, dtype=np.float64) / RATE_HZ
    cylinders = rng.uniform(0.5, 1, rng.integers(2, 7)).astype(np.float32)
    pulses = np.exp(-rng.uniform(5, 12) * (firings % 1)).astype(np.float32)
    pulses *= cylinders[firings.astype(int) % len(cylinders)]
    pipe = _ring(rng, _draw(rng, 70, 150) * np.array([1, 2.1, 3.3, 5.2, 8.4]), 0.012)
    exhaust = _unit(_convolve(pulses - pulses.mean(), pipe))
    clatter = pulses * noise(rng, length, 300, _draw(rng, 1200, 4000))
    return (np.tanh(exhaust * rng.uniform(0.4, 1.2)) + clatter * rng.uniform(0.15, 0.5)) * throttle


def _fire(rng: Generator, length: int) -> np.ndarray:
    """A low roar, a hiss that flares, and crackles."""
    sound = noise(rng, length, 35, _draw(rng, 120, 350)) * _wander(rng, length, 5, 0.35) * rng.uniform(0.5, 1.5)
    sound += noise(rng, length, 1500, 7000) * _wander(rng, length, 9, 0.7) * _draw(rng, 0.02, 0.08)
    for at_s in rng.uniform(0, length / RATE_HZ, int(_draw(rng, 5, 18) * length / RATE_HZ)):
        centre_hz = _draw(rng, 900, 6000)
        _add(sound, _burst(rng, centre_hz / 2, centre_hz * 2, _draw(rng, 0.0006, 0.003)) * _draw(rng, 0.7, 12), at_s)
    return sound


def _footsteps(rng: Generator, length: int) -> np.ndarray:
    """Heel and toe, on anything from boards to gravel."""
    sound = np.zeros(length, np.float32)
    thud_hz, scuff_hz, grit = _draw(rng, 70, 170), _draw(rng, 700, 2800), _draw(rng, 0.08, 0.6)
    roll_s, scuff_s = rng.uniform(0.06, 0.13), _draw(rng, 0.012, 0.04)
    for step, at_s in enumerate(_beats(rng, length, rng.uniform(0.34, 0.65), 0.04)):
        weight = rng.uniform(0.75, 1) * (0.8 if step % 2 else 1)
        for delay_s, level in [(0, weight), (roll_s * rng.uniform(0.85, 1.15), weight * rng.uniform(0.25, 0.6))]:
            _add(sound, level * _burst(rng, thud_hz / 2, thud_hz * 2, 0.022, 0.002), at_s + delay_s)
            scuff = _burst(rng, scuff_hz / 2, scuff_hz * 2, scuff_s, 0.003)
            _add(sound, level * grit * scuff * _wander(rng, len(scuff), 400, 0.6), at_s + delay_s)
    return _room(rng, sound)


def _glass(rng: Generator, length: int) -> np.ndarray:
    """A crash, then shards that fall and ring."""
    sound = np.zeros(length, np.float32)
    lowest_hz, scatter_s = _draw(rng, 1400, 3200), rng.uniform(0.2, 0.5)
    for start_s in _beats(rng, length, rng.uniform(1.3, 3), 0.2):
        _add(sound, _burst(rng, lowest_hz / 2, 11_000, _draw(rng, 0.02, 0.07)), start_s)
        for delay_s in [0, *rng.exponential(scatter_s, rng.integers(12, 32))]:
            modes_hz = lowest_hz * _draw(rng, 1, 3) * np.array([1, rng.uniform(1.4, 1.9), rng.uniform(2.3, 3.1)])
            level = _draw(rng, 0.2, 1) * np.exp(-delay_s / (2 * scatter_s))
            _add(sound, level * _ring(rng, modes_hz, _draw(rng, 0.015, 0.09)), start_s + delay_s)
    return _room(rng, sound)


def _impact(rng: Generator, length: int) -> np.ndarray:
    """A few blows on one object, from dull wood to ringing metal."""
    sound = np.zeros(length, np.float32)
    modes_hz = _draw(rng, 130, 480) * np.cumprod([1, *rng.uniform(1.15, 1.65, 9)])
    decay_s, hardness_hz = _draw(rng, 0.06, 0.35), _draw(rng, 1500, 7000)
    for at_s in _beats(rng, length, rng.uniform(0.6, 1.4), 0.3):
        force = rng.uniform(0.4, 1)
        _add(sound, force * _ring(rng, modes_hz, decay_s), at_s)
        _add(sound, force * 1.5 * _burst(rng, 80, hardness_hz * force, 0.008), at_s)
    return _room(rng, sound)


def _laser(rng: Generator, length: int) -> np.ndarray:
    """Shots that sweep down in pitch."""
    sound = np.zeros(length, np.float32)
    top_hz, bottom_hz, shot_s = _draw(rng, 1500, 4000), _draw(rng, 150, 500), _draw(rng, 0.15, 0.45)
    buzz, warble_hz, warble = rng.uniform(0.2, 1.3), _draw(rng, 25, 90), rng.uniform(0, 0.12)
    t = _times(int(shot_s * RATE_HZ))
    for at_s in _beats(rng, length, shot_s * rng.uniform(1.2, 2.5), 0.3):
        hz = bottom_hz + top_hz * rng.uniform(0.85, 1.15) * np.exp(-4 * t / shot_s)
        phase = 2 * np.pi * np.cumsum(hz * (1 + warble * np.sin(2 * np.pi * warble_hz * t))) / RATE_HZ
        shape = np.minimum(1, t / 0.002) * (1 - t / shot_s) ** 1.5
        _add(sound, rng.uniform(0.6, 1) * shape * np.sin(phase + buzz * np.sin(phase)), at_s)
    return _room(rng, sound)


def _rain(rng: Generator, length: int) -> np.ndarray:
    """A wash of far drops, the patter of near ones, and drips into puddles."""
    bright_hz = _draw(rng, 3500, 9000)
    sound = noise(rng, length, _draw(rng, 300, 1200), bright_hz, order=1) * _wander(rng, length, 1.5, 0.15)
    drop = _burst(rng, bright_hz / 5, bright_hz, 0.001)
    sound += _patter(rng, length, _draw(rng, 40, 300), 0.8, drop) * rng.uniform(0.5, 1.4)
    t = _times(1280)
    for at_s in rng.uniform(0, length / RATE_HZ, rng.integers(4, 30)):
        bubble = np.sin(2 * np.pi * _draw(rng, 900, 3500) * t * (1 + 8 * t)) * np.exp(-t / 0.006)
        _add(sound, bubble * _draw(rng, 2, 9), at_s)
    return sound


def _whoosh(rng: Generator, length: int) -> np.ndarray:
    """Something that passes by: air that swells and rises in pitch, then falls away."""
    t, speed = _times(length), np.zeros(length, np.float32)
    width_s, passes = _draw(rng, 0.07, 0.25), int(rng.integers(1, 4))
    for place in (np.arange(passes) + rng.uniform(0.3, 0.7, passes)) / passes:
        offset = (t - float(place) * length / RATE_HZ) / width_s
        speed += rng.uniform(0.7, 1) / (1 + np.where(offset < 0, offset, offset * rng.uniform(1, 2)) ** 2)
    low_hz = _draw(rng, 120, 350)
    air = noise(rng, length, low_hz / rng.uniform(1.1, 2), low_hz * 1.3)
    # Reading the noise faster raises its pitch.
    places = np.cumsum(0.8 + rng.uniform(2, 5) * speed, dtype=np.float64) % (length - 1)
    return np.interp(places, np.arange(length), air).astype(np.float32) * speed**1.5


RECIPES: dict[str, Callable[[Generator, int], np.ndarray]] = {
    "engine": _engine,
    "fire": _fire,
    "footsteps": _footsteps,
    "glass": _glass,
    "impact": _impact,
    "laser": _laser,
    "rain": _rain,
    "whoosh": _whoosh,
}
