from collections import Counter

import numpy as np
import pytest

from sfxeval.datasets import synthetic
from sfxeval.embedders.texture import Texture
from sfxeval.errors import InputError


def listed(folder, clips_per_class=20, classes=None):
    return synthetic.list_clips(folder, seed=0, clips_per_class=clips_per_class, classes=classes).clips


def test_each_class_has_its_shares_and_nothing_is_written(tmp_path):
    clips = listed(tmp_path / "data")
    assert Counter((clip.label, clip.split) for clip in clips) == {
        (label, split): count
        for label in synthetic.CLASSES
        for split, count in [("train", 12), ("validation", 3), ("test", 5)]
    }
    assert all(clip.path == f"{tmp_path}/data/{clip.id}.wav" for clip in clips)
    assert len({clip.source for clip in clips}) == len(clips)
    assert not list(tmp_path.iterdir())


def test_a_smaller_set_is_part_of_a_larger_one(tmp_path):
    small = listed(tmp_path, 3, ["rain", "fire", "rain"])
    assert [clip.split for clip in small] == ["test", "train", "validation"] * 2
    assert set(small) < set(listed(tmp_path))


@pytest.mark.parametrize(("classes", "message"), [(["lasers"], 'did you mean "laser"'), ([], "at least one class")])
def test_wrong_classes_are_refused(tmp_path, classes, message):
    with pytest.raises(InputError, match=message):
        listed(tmp_path, classes=classes)


@pytest.mark.parametrize("label", synthetic.CLASSES)
def test_a_clip_follows_from_its_id_and_seed(label):
    first, again, other = (synthetic.render(f"{label}/{label}_000", seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first.samples, again.samples)
    assert not np.array_equal(first.samples, other.samples)
    assert 2 <= first.duration_s <= 4
    assert first.samples.dtype == np.float32 and 0.1 < np.abs(first.samples).max() < 1


def test_clips_are_nearest_to_their_own_class_without_being_copies(tmp_path):
    clips = listed(tmp_path, 5)
    embeddings = Texture().embed([synthetic.render(clip.id, seed=0) for clip in clips])
    vectors = np.array([embedding.vector / np.linalg.norm(embedding.vector) for embedding in embeddings])
    cosines = vectors @ vectors.T - 2 * np.eye(len(clips))
    labels = np.array([clip.label for clip in clips])
    assert np.mean(labels[cosines.argmax(axis=1)] == labels) >= 0.85  # chance is 0.1
    assert cosines.max() < 0.995
