from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from sfxeval.errors import InputError
from sfxeval.metrics import frechet_distance, moments, sets
from sfxeval.metrics.classifier import inception_score
from sfxeval.metrics.sets import ClipRows, outlier_scores, set_metrics

EXTRA = ("fad_inf", "inception_score")


def study(seed=0, *, classes="ab", units=6, width=4, rows=2, shift=0.7):
    """References, and two variants of each that partly follow it."""
    random = np.random.default_rng(seed)
    reference, generated = [], []
    for centre, label in enumerate(classes):
        for unit in (f"{label}{index}" for index in range(units)):
            own = random.normal(size=width)
            reference.append(ClipRows(centre + own + random.normal(0, 0.5, (rows, width)), label, unit, unit))
            for _ in range(2):
                variant = centre + shift + 0.8 * own + random.normal(0, 0.7, (rows, width))
                generated.append(ClipRows(variant, label, unit, unit, variant[0]))
    return reference, generated


def fad(reference, generated):
    return frechet_distance(*(np.concatenate([clip.rows for clip in clips]) for clips in (reference, generated)))


def only(clips, label):
    return [clip for clip in clips if clip.label == label]


def without(clips, unit):
    return [clip for clip in clips if clip.unit != unit]


def standard_error(estimate):
    return estimate.replicates.std() * np.sqrt(len(estimate.replicates) - 1)


@given(st.integers(1, 60), st.integers(1, 4))
def test_values_and_replicates_are_the_plain_distances(width, rows):
    x, y = study(width=width, rows=rows)
    found = set_metrics(x, y)
    assert found["fad", None].value == pytest.approx(fad(x, y), abs=1e-9)
    left_out = [fad(without(x, clip.unit), without(y, clip.unit)) for clip in x]
    assert sorted(found["fad", None].replicates) == pytest.approx(sorted(left_out), rel=1e-6)
    by_class = [fad(only(x, label), only(y, label)) for label in "ab"]
    assert [found["fad_per_class", label].value for label in "ab"] == pytest.approx(by_class, abs=1e-9)
    assert found["fad_per_class", None].value == pytest.approx(np.mean(by_class))
    assert (found["fad", None].n, found["fad_per_class", "a"].n) == (24, 12)


def test_kad_leaves_out_pairs_from_one_source():
    x, y = study()
    y[0] = replace(y[0], source="b3")  # a real clip, from another reference's recording
    bandwidth = np.quantile(pdist(np.concatenate([clip.rows for clip in x])), 0.5, method="lower")

    def mean(first, second):
        squares = [cdist(a.rows, b.rows, "sqeuclidean") for a in first for b in second if a.source != b.source]
        return np.exp(-np.array(squares) / (2 * bandwidth**2 + 1e-8)).mean()

    def kad(x, y):
        return 100 * (mean(x, x) + mean(y, y) - 2 * mean(x, y))

    found = set_metrics(x, y)["kad", None]
    assert found.value == pytest.approx(kad(x, y))
    left_out = [kad(without(x, clip.unit), without(y, clip.unit)) for clip in x]
    assert sorted(found.replicates) == pytest.approx(sorted(left_out))
    assert set_metrics(x, x)["kad", None].value == pytest.approx(0, abs=1e-9)


def test_jackknife_spread_matches_the_sampling_spread():
    runs = [set_metrics(*study(seed, units=15)) for seed in range(100)]
    for key in runs[0]:
        claimed = np.sqrt(np.mean([standard_error(run[key]) ** 2 for run in runs]))
        # A spread from 100 runs is itself uncertain by about 8%.
        assert claimed == pytest.approx(np.std([run[key].value for run in runs], ddof=1), rel=0.25), key


def test_replicates_are_paired_whatever_a_model_lacks():
    x, y = study(units=30)
    whole, lacking = (set_metrics(x, clips)["fad", None].replicates for clips in (y, y[:1:-1]))
    assert len(whole) == len(lacking) == sets.MAX_GROUPS
    assert np.corrcoef(whole, lacking)[0, 1] > 0.9


def test_a_missing_class_gives_no_mean():
    x, y = study(classes=("all", "b"))
    found = set_metrics(x, only(y, "all"))
    assert np.isnan(found["fad_per_class", None].value)
    assert '"b"' in found["fad_per_class", None].reason
    assert found["fad_per_class", "all"].value > 0
    assert found["fad_per_class", "b"].n == 0


def test_a_class_of_one_row_is_left_out_for_every_model():
    x, y = study(rows=1)
    rare = ClipRows(np.ones((1, 4)), "rare", "r", "r")
    assert set_metrics([*x, rare], [*y, rare, rare])["fad_per_class", None].value == pytest.approx(
        set_metrics(x, y)["fad_per_class", None].value
    )


@given(st.integers(0, 7), st.integers(0, 14), st.integers(1, 2), st.booleans(), st.booleans())
def test_small_sets_give_a_value_or_a_reason(references, variants, rows, labelled, constant):
    x, y = (
        [replace(clip, label=clip.label if labelled else None, rows=clip.rows * (not constant)) for clip in clips]
        for clips in study(rows=rows)
    )
    x, y = x[:references], y[:variants]
    for estimate in set_metrics(x, y, extra=EXTRA).values():
        assert np.isfinite(estimate.value) == (estimate.reason is None)
        assert np.isfinite(estimate.replicates).all()
        assert references >= sets.MIN_UNITS or not len(estimate.replicates)
    assert outlier_scores(x, y).shape == (variants,)


def test_one_source_gives_no_kad():
    x, y = study(classes="a", units=1)
    assert "two source recordings" in set_metrics(x, y)["kad", None].reason


def test_capped_kad_is_repeatable_and_close(monkeypatch):
    x, y = study(units=20, rows=10)
    whole = set_metrics(x, y)["kad", None]
    monkeypatch.setattr(sets, "MAX_KAD_REFERENCE_ROWS", 150)
    monkeypatch.setattr(sets, "MAX_KAD_GENERATED_ROWS", 300)
    first, second = (set_metrics(x, y)["kad", None].value for _ in range(2))
    assert first == second != whole.value
    assert first == pytest.approx(whole.value, abs=standard_error(whole))


def test_fad_inf_and_inception_score(monkeypatch):
    monkeypatch.setattr(moments, "_BATCH_VALUES", 500)
    x, y = study(rows=40)
    reference, rows = (np.concatenate([clip.rows for clip in clips]) for clips in (x, y))
    random, sizes = np.random.RandomState(0), np.linspace(500, len(rows), 25).astype(int)
    points = [frechet_distance(reference, rows[random.choice(len(rows), size)]) for size in sizes]
    found = set_metrics(x, y, extra=EXTRA)
    assert found["fad_inf", None].value == pytest.approx(np.polyfit(1 / sizes, points, 1)[1])
    assert found["inception_score", None].value == inception_score([clip.logits for clip in y])
    assert all(standard_error(found[metric, None]) > 0 for metric in EXTRA)
    assert "logits" in set_metrics(x, x, extra=EXTRA)["inception_score", None].reason


@pytest.mark.parametrize("width", [4, 40])
def test_outlier_scores_follow_leaving_each_clip_out(width):
    x, y = study(width=width)
    y = study(1, units=30, width=width)[1]
    falls = [fad(x, y) - fad(x, y[:i] + y[i + 1 :]) for i in range(len(y))]
    slope, _ = np.polyfit(falls, scores := outlier_scores(x, y), 1)
    assert np.corrcoef(falls, scores)[0, 1] > 0.99
    assert slope == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("rows", [np.ones((2, 3)), np.ones((0, 4)), np.ones(4), np.full((1, 4), np.inf)])
def test_broken_embeddings_are_refused(rows):
    x, y = study()
    with pytest.raises(InputError, match="a clip of odd"):
        set_metrics(x, [*y, ClipRows(rows, "a", "a0", "odd")])
