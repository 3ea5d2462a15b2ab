"""What the physics track listens to: each clip of a shard, as one side of each case that uses its video."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sfxeval.datasets.flatsounds import Case, Metadata
from sfxeval.files import read_record
from sfxeval.stages.generate import read_shard
from sfxeval.study.physics_config import TIMED

Key = tuple[str | None, str, int, int]  # caption mode, case, side, seed


@dataclass(frozen=True)
class Take:
    key: Key
    case: Case  # for a recording, with the times of that
    caption: str
    clip: dict[str, Any]  # of the shard record


def read_takes(root: Path, cues: str, record: str, mode: str | None) -> tuple[list[Take], dict[str, Any]]:
    """A shard's takes, and its record."""
    uses = Metadata.from_plain(read_record(root / cues)["metadata"]).uses()
    shard, takes = read_shard(root, record), []
    for clip in shard["clips"]:
        is_recording = "case" in clip
        for case, side in uses[clip["id"].removeprefix(TIMED)]:
            if not is_recording or (clip["case"], clip["side"]) == (case.name, side):
                key = (clip["condition"] or mode, case.name, side, clip["variant"])
                takes.append(
                    Take(key, case.as_recorded(side) if is_recording else case, case.sides[side].caption, clip)
                )
    return takes, shard
