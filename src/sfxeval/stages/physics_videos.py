"""Prepare some videos, once for all models, and write what models are asked about them. No hit time is here."""

from pathlib import Path
from typing import Any

from sfxeval import video
from sfxeval.errors import InputError
from sfxeval.files import digest, read_record, sha256, write_record
from sfxeval.stages.workers import content_hash
from sfxeval.study.jobs import RULES
from sfxeval.study.physics_config import CAPTION_MODES


def run(
    root: Path, target: Path, *, videos: list[list[str]], captions: list[str], seeds: int, after: str | None
) -> None:
    """`videos` has each one's stem, path and caption."""
    items = []
    for stem, path, caption in videos:
        copy = _prepared(root, root / path)
        for mode in captions:
            request = {
                "action": "video",
                "duration_s": copy.get("duration_s"),
                "text": caption if mode == "with" else "",
            }
            asked = {"id": stem, "name": stem, "condition": CAPTION_MODES[mode], "request": request}
            items.append(copy | asked | {"seeds": [(seed, seed) for seed in range(seeds)]})
    write_record(target, {"items": items})


def _prepared(root: Path, source: Path) -> dict[str, Any]:
    """A copy is named by its source's content, so a killed job resumes, and a touched or moved video costs nothing."""
    path = Path("videos", "prepared", f"{digest(content_hash(root, source), RULES['physics_videos'].revision)}.mp4")
    record = (root / path).with_suffix(".json")
    if not (record.exists() and (root / path).exists()):
        try:
            info = video.prepare(source, root / path)
        except InputError as error:
            print(f"warning: {error}")
            return {"status": "video_unusable", "detail": str(error)}
        write_record(
            record, {"status": "ok", "path": path, "sha256": sha256(root / path), "duration_s": info.duration_s}
        )
    return read_record(record)
