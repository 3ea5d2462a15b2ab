import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from sfxeval.errors import InputError
from sfxeval.metrics import frechet_distance, kernel, kernel_audio_distance
from sfxeval.metrics.sets import ClipRows, set_metrics

sizes = st.integers(2, 40)


@pytest.mark.parametrize("case", ["per_class", "both_deficient", "identical", "wide", "full_rank"])
def test_oracle(shared, case):
    expected = json.loads((shared / "oracles/fad/expected.json").read_text())[case]
    with np.load(shared / "oracles/fad/embeddings.npz") as matrices:
        x, y = matrices[expected["reference"]], matrices[expected["generated"]]
    fad = pytest.approx(expected["fad"]["true"], abs=1e-9)
    kad = pytest.approx(expected["kad"]["true_reference_bandwidth"], abs=1e-9)
    assert (frechet_distance(x, y), kernel_audio_distance(x, y)) == (fad, kad)

    clips = [
        [ClipRows(row[None], None, str(i % 8), f"{side}{i}") for i, row in enumerate(rows)]
        for side, rows in zip("xy", (x, y), strict=True)
    ]
    found = set_metrics(*clips, extra=["fad_inf"] if "fad_inf" in expected else [])
    assert (found["fad", None].value, found["kad", None].value) == (fad, kad)
    if "fad_inf" in expected:
        assert found["fad_inf", None].value == pytest.approx(expected["fad_inf"]["true_score"], abs=1e-6)


def test_frechet_in_one_dimension():
    # Means 1 and 5, standard deviations 1 and 3: 4² + 2².
    assert frechet_distance([[0], [1], [2]], [[2], [5], [8]]) == pytest.approx(20, abs=1e-12)


@given(sizes, sizes, st.floats(0, 4), st.floats(-3, 3))
def test_frechet_of_a_scaled_and_shifted_copy(rows, width, scale, shift):
    x = np.random.default_rng(0).normal(size=(rows, width))
    x -= x.mean(axis=0)
    expected = width * shift**2 + (1 - scale) ** 2 * x.var(axis=0, ddof=1).sum()
    assert frechet_distance(x, scale * x + shift) == pytest.approx(expected, abs=1e-9)


@given(sizes, sizes, sizes)
def test_frechet_is_symmetric_and_blind_to_rotation(first, second, width):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(first, width)), random.normal(size=(second, width))
    rotation = np.linalg.qr(random.normal(size=(width, width)))[0]
    assert frechet_distance(y @ rotation, x @ rotation) == pytest.approx(frechet_distance(x, y), abs=1e-9)


def test_kad_by_hand():
    # The bandwidth is 1. Within each set the distance is 1; across, 2, 3, 1 and 2.
    k = np.exp(-(np.arange(4) ** 2) / (2 + 1e-8))
    assert kernel_audio_distance([[0], [1]], [[2], [3]]) == pytest.approx(100 * (2 * k[1] - k[[2, 3, 1, 2]].sum() / 2))


@given(st.integers(2, 300), st.integers(2, 300))
def test_kad_matches_its_definition(first, second):
    random = np.random.default_rng(2)
    x, y = random.normal(size=(first, 3)), random.normal(0.5, size=(second, 3))
    bandwidth = np.quantile(pdist(x), 0.5, method="lower")
    xx, yy, xy = (np.exp(-(d**2) / (2 * bandwidth**2 + 1e-8)).mean() for d in (pdist(x), pdist(y), cdist(x, y)))
    assert kernel_audio_distance(x, y) == pytest.approx(100 * (xx + yy - 2 * xy), abs=1e-9)


def test_a_set_that_is_mostly_silence_keeps_a_bandwidth():
    assert kernel.median_distance(np.array([[0.1]] * 9 + [[3.1]])) == pytest.approx(3)


@pytest.mark.parametrize("distance", [frechet_distance, kernel_audio_distance])
@pytest.mark.parametrize(
    ("generated", "message"),
    [
        ([[1, 2]], "2 rows or more"),
        ([1, 2], "2 rows or more"),
        ([[1], [2]], "2 wide"),
        ([[1, 2], [np.nan, 0]], "row 1 of the generated"),
        ([[1, 2], [3]], "not a matrix"),
    ],
)
def test_bad_matrices_are_refused(distance, generated, message):
    with pytest.raises(InputError, match=message):
        distance(np.eye(2), generated)


def test_inputs_are_left_alone():
    x = np.eye(3)
    assert frechet_distance(x, x) == pytest.approx(0, abs=1e-12)
    assert np.array_equal(x, np.eye(3))


def test_imports_stay_light():
    code = """
import sys, sfxeval.metrics
assert "scipy" not in sys.modules
import sfxeval.embedders.texture
from sfxeval.metrics import identity, locality, pair, sets
assert not {"librosa", "numba", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
