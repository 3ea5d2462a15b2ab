import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from sfxeval.metrics.classifier import inception_score, kl_divergence
from sfxeval.metrics.identity import alignment, diversity


def test_alignment_is_the_cosine():
    assert alignment([2, 0], [[5, 0], [1, 1], [0, 3], [-1, 0]]) == pytest.approx([1, 0.5**0.5, 0, -1])
    assert np.isnan(alignment([1, 0], [[0, 0]])[0])
    assert alignment([1, 0], []).shape == (0,)


@given(st.integers(1, 1100), st.integers(2, 12))
def test_copies_are_exact(width, count):
    vector = np.random.default_rng(width).normal(size=width).astype(np.float32)
    assert alignment(vector, [vector] * count).tolist() == [1] * count
    assert diversity([vector] * count) == 0


@given(st.integers(2, 12))
def test_diversity_is_the_mean_cosine_distance(count):
    vectors = np.random.default_rng(count).normal(size=(count, 5))
    assert diversity(vectors) == pytest.approx(pdist(vectors, "cosine").mean())
    assert np.isnan(diversity(vectors[:1]))


def test_kl_by_hand():
    # From (1/2, 1/2) to (1/4, 3/4): (ln 2 + ln 2/3) / 2. An offset of the logits changes nothing.
    found = kl_divergence([0, 0], [[1000, 1000 + np.log(3)], [7, 7]])
    assert found == pytest.approx([np.log(4 / 3) / 2, 0])


def test_inception_score_counts_confident_classes():
    assert inception_score(1000 * np.eye(6)[:4]) == pytest.approx(4)
    assert inception_score(1000 * np.eye(50)) == pytest.approx(5)  # ten parts of five
    assert inception_score(np.tile([1.0, 2, 3], (40, 1))) == pytest.approx(1)
    assert np.isnan(inception_score([[1, 2]]))
