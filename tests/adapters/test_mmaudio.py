"""MMAudio on its real code, with small sizes and random weights."""

import pytest
from tiny_video_models import SYNCHFORMER, Tiny

SIZES = {
    "mmaudio/model/networks.py": {
        r"num_heads = \d+": "num_heads = 2",
        r"hidden_dim=64 \*": "hidden_dim=16 *",
        r" depth=\d+": " depth=3",
        r"fused_depth=\d+": "fused_depth=1",
        r"_dim=1024": "_dim=32",
        r"sync_dim=768": "sync_dim=48",
    },
    "mmaudio/ext/autoencoder/vae.py": {r"hidden_dim=512": "hidden_dim=8"},
    "mmaudio/ext/synchformer/divided_224_16x4.yaml": SYNCHFORMER,
}


@pytest.fixture(scope="module")
def tiny(upstream, tmp_path_factory):
    found = upstream("mmaudio")
    settings = {"weights": "weights.pth", "vae": "vae.pth", "synchformer": "synchformer.pth", "steps": 2}
    folder = tmp_path_factory.mktemp("mmaudio")
    return Tiny.build("mmaudio", found, folder, copy=["mmaudio"], sizes=SIZES, settings=settings)


def test_sounds_videos_as_upstream_does(tiny):
    assert "the last 0.08 s of 1.36 s fall in no Synchformer window" in tiny.run("sample")


def test_finetuning_learns_and_resumes(tiny):
    assert "1 of 3 captions are longer than CLIP's 77 tokens" in tiny.run("train")


def test_a_study_runs_the_finetune_beside_its_base(tiny, tmp_path):
    (tmp_path / "captions.csv").write_text("id,caption\ntrain0,a hollow knock\ntrain1,a bright ring\n")
    training = {"captions": "captions.csv", "videos": str(tiny.folder / "videos")}
    models = {"mmaudio": {}, "mmaudio-phys": {"finetune": {"steps": 2, "batch_size": 2, "learning_rate": 1e-3}}}
    results = tiny.assert_runs_study(tmp_path, models, rate_hz=44_100, training=training)
    assert len(list(results.glob("finetunes/*/*/weights.pt"))) == 1
    assert "re-creation of MMAudio-Phys" in (results / "report/index.html").read_text()
