import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve, lfilter

from sfxeval.audio import Audio
from sfxeval.errors import InputError
from sfxeval.metrics.locality import INSTRUCTIONS, edit_locality

RATE = 16_000
TIMES_S = np.arange(3 * RATE) / RATE
STEADY, OTHER = np.random.default_rng(0).normal(0, 0.1, (2, len(TIMES_S)))
KNOCKS = STEADY * (0.001 + np.exp(-((TIMES_S + 0.1) % 0.6) / 0.03))
INSIDE = (TIMES_S >= 1) & (TIMES_S < 2)
HALF_DB = 20 * np.log10(2)


def measure(before, after, instruction=None, region_s=(1, 2)):
    clips = (Audio(samples.astype(np.float32), RATE) for samples in (before, after))
    return edit_locality(*clips, region_s=region_s, instruction=instruction)


@pytest.mark.parametrize("instruction", INSTRUCTIONS)
def test_an_unchanged_copy_scores_nothing(instruction):
    assert set(measure(KNOCKS, KNOCKS, instruction).values()) == {0}


@pytest.mark.parametrize(("gain", "achieved"), [(0.5, "attenuate"), (2, "enhance")])
@pytest.mark.parametrize("instruction", INSTRUCTIONS)
def test_a_gain_inside_the_region(gain, achieved, instruction):
    assert measure(STEADY, np.where(INSIDE, gain * STEADY, STEADY), instruction) == {
        "inside_distance_db": pytest.approx(HALF_DB, abs=0.01),
        "outside_distance_db": 0,
        "border_step_db": pytest.approx(HALF_DB, abs=0.01),
        "edit_success": instruction == achieved,
    }


def test_a_faded_edit_leaves_no_step():
    gain = 1 - 0.9 * INSIDE * np.sin(np.pi * TIMES_S) ** 2
    found = measure(STEADY, gain * STEADY)
    assert found["border_step_db"] < 0.01
    assert np.isnan(found["edit_success"])


@given(st.integers(1, len(STEADY) - 2), st.integers(1, RATE))
def test_outside_is_exactly_zero_for_any_region(start, length):
    edited = STEADY.copy()
    edited[start : start + length] = OTHER[start : start + length]
    found = measure(STEADY, edited, "reverberate", region_s=(start / RATE, (start + length) / RATE))
    assert found["outside_distance_db"] == 0 < found["inside_distance_db"]


def test_changes_outside_are_caught():
    assert measure(STEADY, STEADY / 2)["outside_distance_db"] == pytest.approx(HALF_DB, abs=0.01)
    assert measure(STEADY, STEADY[: -RATE // 4])["outside_distance_db"] > 5
    assert measure(STEADY, np.append(STEADY, OTHER))["outside_distance_db"] > 5


def test_only_a_tail_counts_as_reverberation():
    room = OTHER * 10 ** (-3 * TIMES_S / 0.8)
    wet = KNOCKS + fftconvolve(KNOCKS, room / np.linalg.norm(room))[: len(KNOCKS)]
    assert measure(KNOCKS, wet / 4, "reverberate")["edit_success"] == 1
    for edited in (KNOCKS + OTHER / 10, lfilter([0.1], [1, -0.9], KNOCKS), np.roll(KNOCKS, 500), OTHER, 0 * KNOCKS):
        assert measure(KNOCKS, edited, "reverberate")["edit_success"] == 0


def test_regions_at_and_past_the_ends():
    whole = measure(STEADY, OTHER, region_s=(0, 9))
    assert np.isnan([whole["outside_distance_db"], whole["border_step_db"]]).all()
    past = measure(STEADY, STEADY, "enhance", region_s=(5, 9))
    assert np.isnan([past["inside_distance_db"], past["edit_success"]]).all()


def test_mistakes_are_named():
    with pytest.raises(InputError, match='did you mean "attenuate"'):
        measure(STEADY, STEADY, "atenuate")
    with pytest.raises(InputError, match="end after it starts"):
        measure(STEADY, STEADY, region_s=(2, 1))
