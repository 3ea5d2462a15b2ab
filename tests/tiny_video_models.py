"""Video models small enough to test: a copy of a checkout with smaller sizes in it, random weights, and videos."""

import json
import re
import shutil
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import av
import numbered_video
import numpy as np
import soundfile
import yaml
from adapter_checks import Upstream
from studies import read_rows, sfxeval

from sfxeval import video

SYNCHFORMER = {r"DEPTH: 12": "DEPTH: 1", r"PATCH_SIZE: 16": "PATCH_SIZE: 56", r"EMBED_DIM: 768": "EMBED_DIM: 48"}


@dataclass(frozen=True)
class Tiny:
    kind: str
    folder: Path
    python: Path
    settings: dict

    @classmethod
    def build(cls, kind, upstream, folder, *, copy, sizes, settings):
        """Copy these paths of the checkout, apply `sizes` (file -> pattern -> replacement), and write the weights.

        Settings that are strings are paths in `folder`, which the kind's script fills.
        """
        repo = folder / "checkout"
        repo.mkdir()
        for name in copy:
            (shutil.copytree if (upstream.repo / name).is_dir() else shutil.copy)(upstream.repo / name, repo / name)
        for name, changes in sizes.items():
            text = (repo / name).read_text(encoding="utf-8")
            for pattern, replacement in changes.items():
                text, count = re.subn(pattern, replacement, text)
                assert count, f"{name} has no {pattern}; is this the commit that docs/models/{kind}.md names?"
            (repo / name).write_text(text, encoding="utf-8")
        settings = {name: str(folder / value) if isinstance(value, str) else value for name, value in settings.items()}
        (folder / "settings.json").write_text(json.dumps(settings))
        write_videos(folder / "videos")
        tiny = cls(kind, folder, upstream.python, settings)
        tiny.run("build")
        return tiny

    def run(self, step):
        script = Path(__file__).with_name("adapters") / f"tiny_{self.kind}.py"
        return Upstream(self.folder / "checkout", self.python).run(script, step, self.folder)

    def assert_runs_study(self, folder, models, *, rate_hz, **physics):
        """`sfxeval run` on one synthetic pair, in both caption modes. `models` is name -> further keys.

        Every clip is as long as its video, and differs from those of any other model, video, caption mode or seed.
        """
        entry = {"kind": self.kind, "repo": str(self.folder / "checkout"), "python": str(self.python), **self.settings}
        physics |= {"datasets": {"pair": {"kind": "synthetic", "size": 1}}, "clap": "constant:0.6", "controls": False}
        physics |= {"seeds": 2, "models": {name: entry | keys for name, keys in models.items()}}
        (folder / "study.yaml").write_text(yaml.safe_dump({"output": "results", "physics": physics}))
        hub = {"HF_HUB_CACHE": str(self.folder / "hub"), "HF_HUB_OFFLINE": "1"}
        sfxeval("run", folder / "study.yaml", "--cores", 1, env=hub, timeout_s=3000)

        results = folder / "results"
        rows = read_rows(results, "physics_clips")
        assert [row["status"] for row in rows] == ["ok"] * 8 * len(models)
        clips = [soundfile.read(results / row["path"]) for row in rows]
        assert {(samples.shape, rate) for samples, rate in clips} == {((3 * rate_hz,), rate_hz)}
        assert len({samples.tobytes() for samples, _ in clips}) == len(rows)
        for name, mode in product(models, ("with-caption", "without-caption")):
            assert json.loads((results / "official/pair" / name / mode / "physics_results.json").read_text())
        return results


def write_videos(folder):
    """The videos that `video_model_checks.request` names, and two with sound to fine-tune on."""
    video.write(folder / "first.mp4", islice(_moving(1), 41))
    video.write(folder / "second.mp4", islice(_moving(2), 41))
    video.write(folder / "longer.mp4", islice(_moving(3), 60))
    video.write(folder / "still.mp4", [np.full((48, 64, 3), 90, np.uint8)] * 15)
    video.write(folder / "still_8s.mp4", [np.full((48, 64, 3), 90, np.uint8)] * 240)
    numbered_video.write(folder / "slides.mov", [0, 0.5, 1, 1.5])
    dub(folder / "first.mp4", folder / "dubbed.mp4", duration_s=1)
    dub(folder / "first.mp4", folder / "outlasted.mp4", duration_s=3)
    video.prepare(folder / "first.mp4", folder / "prepared_silent.mp4")
    video.prepare(folder / "outlasted.mp4", folder / "prepared_dubbed.mp4")
    dub(folder / "second.mp4", folder / "train0.mp4", duration_s=1.3)
    dub(folder / "longer.mp4", folder / "train1.mp4", duration_s=2)


def _moving(seed):
    """Coloured blocks that drift sideways."""
    picture = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    while True:
        yield (picture := np.roll(picture, seed, axis=1))


def dub(source, target, *, duration_s):
    """The very same frames, with a tone."""
    tone = 0.3 * np.sin(np.arange(round(duration_s * 48_000)) / (10 + duration_s), dtype=np.float32)
    with av.open(str(source)) as silent, av.open(str(target), "w") as dubbed:
        picture = dubbed.add_stream_from_template(silent.streams.video[0])
        sound = dubbed.add_stream("aac", rate=48_000, layout="mono")
        for packet in silent.demux():
            if packet.dts is not None:
                packet.stream = picture
                dubbed.mux(packet)
        frame = av.AudioFrame.from_ndarray(tone[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        dubbed.mux(sound.encode(frame) + sound.encode(None))
