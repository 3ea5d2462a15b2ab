import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from sfxeval.embedders import catalog
from sfxeval.embedders.checkpoints import read_tensors
from sfxeval.errors import InputError


def test_planning_and_help_import_no_torch():
    code = "import sys, sfxeval.cli, sfxeval.embedders.catalog; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("ImageBind", {}, 'did you mean "imagebind"'),
        ("mine.py", {}, "package.module:Class"),
        ("a:b:c", {}, "unknown embedder"),
        ("no_such_module:Mine", {}, "No module named 'no_such_module'.*PYTHONPATH"),
        ("sfxeval.embedders.vggish:VGGish", {}, 'no subclass .* named "VGGish"'),
        ("pathlib:Path", {}, "no subclass"),
        ("vggish", {"precision": "fats"}, 'did you mean "fast"'),
        ("vggish", {}, "vggish-10086976.pth has not been downloaded.*https://github.com"),
        ("panns", {"weights": Path("absent.pth")}, "absent.pth, do not exist.*https://zenodo.org"),
        ("imagebind", {"weights": Path(__file__)}, "cannot be read as a checkpoint.*https://dl.fbaipublicfiles.com"),
        ("imagebind", {"weights": Path(__file__).parent}, "is a folder"),
    ],
)
def test_mistakes_are_explained(kind, options, message, tmp_path, monkeypatch):
    monkeypatch.setenv("SFXEVAL_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=message):
        catalog.load(kind, **options)


def test_weights_hash(tmp_path):
    (tmp_path / "mine.pth").write_bytes(b"weights")
    assert catalog.weights_hash("vggish", tmp_path / "mine.pth") == hashlib.sha256(b"weights").hexdigest()
    assert catalog.weights_hash("vggish", None).startswith("10086976")  # as in the file's name
    assert catalog.weights_hash("clap", None) == catalog.CATALOG["clap"].download.revision
    assert catalog.weights_hash("texture", None) is None
    before = catalog.weights_hash("clap", tmp_path)
    (tmp_path / "mine.pth").write_bytes(b"changed")
    assert catalog.weights_hash("clap", tmp_path) != before
    with pytest.raises(InputError, match="do not exist"):
        catalog.weights_hash("clap", tmp_path / "absent")


def read(path):
    return read_tensors(path, {"weight": (40, 50)}, network="Net", keep=lambda key: not key.startswith("vision"))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_is_read_whole_or_not_at_all(tmp_path, zipped):
    state = {"weight": torch.ones(40, 50, dtype=torch.float16), "vision.weight": torch.ones(3)}
    path = tmp_path / "net.pth"
    torch.save({"model": state, "sampler": [np.arange(3)]}, path, _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(read(path), {"weight": torch.ones(40, 50)})
    whole = path.read_bytes()
    for length in range(0, len(whole), len(whole) // 20):
        (tmp_path / "cut.pth").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read(tmp_path / "cut.pth")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"other": torch.ones(1)}, "lacks 1 of the 1 tensors, such as weight"),
        ([1, 2], "lacks"),
        ({"weight": torch.ones(50, 40)}, r"weight has the shape \(50, 40\), not \(40, 50\)"),
        ({"weight": torch.ones(40, 50), "extra": torch.ones(1)}, "it has extra"),
        ({"weight": torch.ones(40, 50), "object": Path("x")}, "something other than PyTorch tensors"),
    ],
)
def test_another_checkpoint_is_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "net.pth")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "net.pth")
