import sys

import numpy as np
import pytest
import tiny_embedders

from sfxeval.audio import Audio
from sfxeval.cli import main


@pytest.fixture
def sfxeval(monkeypatch):
    """Runs the command in this process. Returns its error message, or None."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sfxeval", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or None

    return run


@pytest.fixture(scope="session")
def sound():
    """Makes noise that swells and fades, on an offset, so that every part of a clip differs."""

    def make(duration_s, *, rate_hz=16_000, seed=0):
        random = np.random.default_rng(seed)
        times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
        swell = 0.1 * np.sin(random.uniform(1, 9) * times_s + 1) ** 4
        return Audio((swell * random.standard_normal(len(times_s)) + 0.03).astype(np.float32), rate_hz)

    return make


@pytest.fixture(scope="session")
def clap_folder(tmp_path_factory):
    return tiny_embedders.write_clap(tmp_path_factory.mktemp("clap"))


@pytest.fixture(scope="session")
def whisper_folder(tmp_path_factory):
    return tiny_embedders.write_whisper(tmp_path_factory.mktemp("whisper"))
