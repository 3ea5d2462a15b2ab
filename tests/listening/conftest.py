import json
import shutil

import numpy as np
import pytest
import yaml
from studies import run_in_process, strikes, write_bank, write_sound, write_study

from sfxeval import video

CLASSES = {"knock": 300, "ping": 2_000}
# Made elsewhere, each at a rate, level, length and format of its own.
MODELS = {
    "alphagen": (16_000, 1.0, 1.0, "wav"),
    "betagen": (22_050, 0.05, 0.7, "flac"),
    "gammagen": (8_000, 2, 1.2, "wav"),
}


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A finished variation study: three models, six references, two variants."""
    home = tmp_path_factory.mktemp("finished")
    dataset = write_bank(home / "bank")
    for index, (name, (rate_hz, gain, duration_s, suffix)) in enumerate(MODELS.items()):
        for label, hz in CLASSES.items():
            for number in range(3):
                for seed in range(2):
                    sound = strikes([index, hz, number, seed], hz * 1.3**index, duration_s=duration_s, rate_hz=rate_hz)
                    write_sound(home / name / f"{label}{number}_seed{seed}.{suffix}", gain * sound, rate_hz)
    models = {name: {"kind": "folder", "path": str(home / name)} for name in MODELS}
    run_in_process(write_study(home / "study.yaml", models, dataset=dataset))
    return home


@pytest.fixture
def study(finished, tmp_path):
    """A copy of its config and results. The sound files stay where they are, and must not be changed."""
    shutil.copytree(finished / "results", tmp_path / "results")
    return shutil.copy(finished / "study.yaml", tmp_path / "study.yaml")


@pytest.fixture(scope="session")
def finished_physics(tmp_path_factory):
    """A finished physics study: three one-second videos of a flash at 0.5 s, two models and the controls."""
    home = tmp_path_factory.mktemp("physics")
    cases = {}
    for number in range(3):
        pictures = [np.full((90, 160, 3), 255 if frame == 15 else 40 * number, np.uint8) for frame in range(30)]
        video.write(home / f"videos/flash{number}.mp4", pictures)
        cases[f"flash{number}"] = {
            "video": f"flash{number}.mp4",
            "caption": f"Cup {number}",
            "duration": 1,
            "hit_times": [0.5],
        }
        for name, (at_s, rate_hz, duration_s) in {"alphagen": (0.5, 16_000, 1), "betagen": (0.7, 44_100, 1.5)}.items():
            since_s = np.maximum(0, np.arange(round(duration_s * rate_hz)) / rate_hz - at_s)
            sound = at_s**4 * np.sin(2 * np.pi * (600 + 100 * number) * since_s) * np.exp(-20 * since_s)
            write_sound(home / name / f"flash{number}_seed0.wav", sound, rate_hz)
    (home / "cases.json").write_text(json.dumps(cases))
    dataset = {"kind": "flatsounds", "metadata": str(home / "cases.json"), "videos": str(home / "videos")}
    models = {name: {"kind": "folder", "path": str(home / name)} for name in ("alphagen", "betagen")}
    config = {"datasets": {"flashes": dataset}, "seeds": 1, "clap": "constant:0.6", "models": models}
    (home / "study.yaml").write_text(yaml.safe_dump({"physics": config}))
    run_in_process(home / "study.yaml")
    return home


@pytest.fixture
def physics_study(finished_physics, tmp_path):
    shutil.copytree(finished_physics / "results", tmp_path / "results")
    return shutil.copy(finished_physics / "study.yaml", tmp_path / "study.yaml")
