"""HunyuanVideo-Foley on its real code, with small sizes and random weights."""

import pytest
from tiny_video_models import SYNCHFORMER, Tiny

SIZES = {
    "configs/hunyuanvideo-foley-xxl.yaml": {
        r"_blocks: \d+": "_blocks: 1",
        r"hidden_size: \d+": "hidden_size: 32",
        r"num_heads: \d+": "num_heads: 2",
        r"_dim: 768": "_dim: 48",
    },
    "hunyuanvideo_foley/models/synchformer/divided_224_16x4.yaml": SYNCHFORMER,
    # Synchformer's hearing half is loaded, but never used.
    "hunyuanvideo_foley/models/synchformer/ast_model.py": {
        r"ASTConfig\(\)": "ASTConfig(hidden_size=24, intermediate_size=24, num_hidden_layers=1)"
    },
    "hunyuanvideo_foley/models/synchformer/synchformer.py": {r"=768": "=24"},
}
SETTINGS = {
    "weights": "hunyuanvideo_foley.pth",
    "vae": "vae_128d_48k.pth",
    "synchformer": "synchformer_state_dict.pth",
    "siglip": "google/siglip2-base-patch16-512",
    "clap": "laion/larger_clap_general",
    "steps": 2,
}


@pytest.fixture(scope="module")
def tiny(upstream, tmp_path_factory):
    found, folder = upstream("hunyuan"), tmp_path_factory.mktemp("hunyuan")
    return Tiny.build("hunyuan", found, folder, copy=["hunyuanvideo_foley", "configs"], sizes=SIZES, settings=SETTINGS)


def test_sounds_videos_as_upstream_does(tiny):
    assert "the last 0.08 s of 1.36 s fall in no Synchformer window" in tiny.run("sample")


def test_a_study_runs(tiny, tmp_path):
    tiny.assert_runs_study(tmp_path, {"hunyuan": {}}, rate_hz=48_000)
