"""Turn a data set's listing into its manifest: each clip's side of the split, content hash and state."""

from pathlib import Path
from typing import Any

from sfxeval import audio
from sfxeval.datasets import synthetic
from sfxeval.datasets.common import count, some
from sfxeval.errors import BadClip, InputError
from sfxeval.files import sha256, write_record


def run(
    root: Path, target: Path, *, clips: list[dict[str, Any]], notices: list[str], render: dict[str, int] | None
) -> None:
    for number, clip in enumerate(clips, 1):
        if render and not (root / clip["path"]).exists():
            audio.write(root / clip["path"], synthetic.render(clip["id"], seed=render["seed"]))
        clip |= _inspect(root, root / clip["path"]) | {"text": (clip["label"] or "").replace("_", " ")}
        if number % 500 == 0:
            print(f"{number}/{len(clips)} clips read")

    references = [clip for clip in clips if clip["split"] == "test"]
    if all(clip["status"] != "ok" for clip in references):
        raise InputError(f"no reference can be used; for one, {references[0]['detail']}")
    held_out = {clip["sha256"] for clip in references if clip["status"] == "ok"}
    others = [clip for clip in clips if clip["split"] != "test"]
    left_out = {
        "that cannot be used": [clip for clip in others if clip["status"] != "ok"],
        "with the same bytes as a reference": [clip for clip in others if clip["sha256"] in held_out],
    }
    for reason, found in left_out.items():
        if found:
            notices.append(
                f"Left out {count(found, 'training clip')} {reason}: {some([clip['id'] for clip in found])}."
            )
    dropped = {clip["id"] for found in left_out.values() for clip in found}
    write_record(target, {"clips": [clip for clip in clips if clip["id"] not in dropped], "notices": notices})


def _inspect(root: Path, path: Path) -> dict[str, Any]:
    try:
        sound = audio.read(path)
        if audio.is_silent(sound):
            raise BadClip("silent", f"{path} is silent")
    except BadClip as error:
        print(f"warning: {error}")
        return {"status": error.status, "detail": str(error), "sha256": None, "duration_s": 0, "rate_hz": 0}
    found = {"status": "ok", "sha256": sha256(path), "duration_s": sound.duration_s, "rate_hz": sound.rate_hz}
    if path.suffix.lower() not in audio.SOUNDFILE_SUFFIXES:  # a generator's interpreter has only soundfile
        found["path"] = f"data/decoded/{found['sha256']}.wav"
        audio.write(root / str(found["path"]), sound)
    return found
