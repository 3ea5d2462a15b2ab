import shutil

import pytest
from studies import run_in_process, strikes, write_bank, write_sound, write_study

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
