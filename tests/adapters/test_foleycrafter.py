"""FoleyCrafter on its real code, with small sizes and random weights."""

import pytest
from tiny_video_models import Tiny

SIZES = {
    # The detector keeps its widths, but sees a sixteenth as many pixels each way.
    "foleycrafter/models/onset/resnet.py": {r"(3, 45, kernel_size=\(1, 7, 7\), stride=)\(1, 2, 2\)": r"\1(1, 32, 32)"},
    # The adapter never uses this script; it is what the adapter is compared with.
    "inference.py": {r'\.to\("cuda"\)': "", r"num_inference_steps=25": "num_inference_steps=2"},
}
SETTINGS = {
    "weights": "ymzhang319/FoleyCrafter",
    "auffusion": "auffusion/auffusion-full-no-adapter",
    "ip_adapter": "h94/IP-Adapter",
    "steps": 2,
}


@pytest.fixture(scope="module")
def tiny(upstream, tmp_path_factory):
    found, folder = upstream("foleycrafter"), tmp_path_factory.mktemp("foleycrafter")
    copy = ["foleycrafter", "inference.py"]
    return Tiny.build("foleycrafter", found, folder, copy=copy, sizes=SIZES, settings=SETTINGS)


def test_sounds_videos_as_upstream_does(tiny):
    tiny.run("sample")


def test_a_study_runs(tiny, tmp_path):
    tiny.assert_runs_study(tmp_path, {"foleycrafter": {}}, rate_hz=16_000)
