from dataclasses import replace

import numpy as np
import pytest

from sfxeval import video
from sfxeval.errors import InputError
from sfxeval.generators.contract import Request
from sfxeval.generators.declaration import read_declaration
from sfxeval.generators.fixed_sample import FixedSample
from sfxeval.generators.noise import Noise
from sfxeval.generators.pixels import Pixels, find_hits_s, named_material


def film(path, positions, *, grain=0):
    """A ball that moves sideways over a textured wall: nothing like the synthetic benchmark."""
    rng = np.random.default_rng(0)
    y, x = np.ogrid[:64, :96]
    wall = rng.uniform(40, 90, (64, 96, 3))
    pictures = (np.where((np.hypot(x - at, y - 30) < 9)[..., None], 220, wall) for at in positions)
    video.write(path, ((p + grain * rng.standard_normal(p.shape)).clip(0, 255).astype(np.uint8) for p in pictures))
    return path


BOUNCING = 85 - 60 * np.abs(np.sin(np.pi * (np.arange(60) - 14) / 30))  # off the right edge, at frames 14 and 44


@pytest.fixture(scope="module")
def request_(tmp_path_factory):
    return Request("video", film(tmp_path_factory.mktemp("ball") / "ball.mp4", BOUNCING), 2.0)


def generate(generator, request, seed=0):
    model = generator({})
    sound = model.generate(model.prepare(request), seed)
    assert sound.duration_s == request.duration_s
    return sound


@pytest.mark.parametrize("kind", ["pixels", "fixed_sample", "noise"])
def test_they_declare_video(kind):
    assert tuple(read_declaration(kind, search=[]).capabilities) == ("video",)


@pytest.mark.parametrize(
    ("positions", "grain", "hit_frames"),
    [
        (BOUNCING, 0, [14, 44]),
        (BOUNCING, 4, [14, 44]),
        (np.repeat(np.minimum(10 + 6 * np.arange(20), 70), 2), 0, [20]),  # shot at 15 frames a second; stops dead
        (10 + 2 * np.arange(30), 0, []),
        ([40] * 30, 4, []),
        ([40], 0, []),
    ],
    ids=["bounce", "grainy", "stop", "glide", "still", "one frame"],
)
def test_pixels_sees_stops_and_bounces_and_nothing_else(tmp_path, positions, grain, hit_frames):
    assert [
        round(30 * time_s) for time_s in find_hits_s(film(tmp_path / "a.mp4", positions, grain=grain))
    ] == hit_frames


def test_pixels_sounds_what_it_sees_whatever_it_is_told(request_, tmp_path):
    sound = generate(Pixels, request_)
    assert (abs(sound.samples) > 0.01).argmax() / sound.rate_hz == pytest.approx(14 / 30, abs=0.001)
    renamed = tmp_path / "glass.mp4"
    renamed.write_bytes(request_.source.read_bytes())
    assert np.array_equal(
        generate(Pixels, replace(request_, source=renamed, hit_times_s=(0.1,))).samples, sound.samples
    )
    assert not np.array_equal(generate(Pixels, request_, seed=1).samples, sound.samples)


def test_pixels_lets_metal_ring_and_wood_not(request_):
    metal, wood = (generate(Pixels, replace(request_, text=text)).cut(0.8, 0.9) for text in ("a tin", "an oak box"))
    assert metal.samples.std() > 30 * wood.samples.std()


@pytest.mark.parametrize(
    ("caption", "material"),
    [
        ("A metal mallet strikes a small glass cup full of water in a booth", "glass"),
        ("A Porcelain mug is tapped with a steel spoon.", "ceramic"),
        ("Tapping with a spoon on a wooden table", "wood"),
        ("Someone is hitting something", None),
        ("", None),
    ],
)
def test_the_material_is_that_of_what_is_struck(caption, material):
    assert named_material(caption) == material


def test_fixed_sample_is_one_sound_at_each_hit(request_):
    sound = generate(FixedSample, replace(request_, hit_times_s=(0.5, 1.25)))
    other = generate(FixedSample, replace(request_, hit_times_s=(0.0,), text="glass"), seed=3)
    assert not sound.cut(0, 0.5).samples.any() and other.cut(0, 0.001).samples.any()
    for start_s in (0.5, 1.25):
        assert np.array_equal(sound.cut(start_s, start_s + 0.5).samples, other.cut(0, 0.5).samples)
    with pytest.raises(InputError, match="needs the hit times"):
        generate(FixedSample, request_)


def test_noise_differs_by_video_and_seed_alone(request_, tmp_path):
    first = generate(Noise, request_).samples
    (tmp_path / "copy.mp4").write_bytes(request_.source.read_bytes())
    assert np.array_equal(generate(Noise, replace(request_, source=tmp_path / "copy.mp4")).samples, first)
    other_video = replace(request_, source=film(tmp_path / "ball.mp4", BOUNCING - 1))
    for other in (generate(Noise, request_, seed=1), generate(Noise, other_video)):
        assert abs(np.corrcoef(first, other.samples)[0, 1]) < 0.03  # five standard errors
