"""Store a data set's cases for the later stages, with the requests of the controls.

A control never sees a picture. Its source is a cue sheet, so controls need no videos, and still differ for each.
"""

from pathlib import Path
from typing import Any

from sfxeval.datasets.flatsounds import Metadata
from sfxeval.files import digest, write_record
from sfxeval.study.physics_config import TIMED

SAME_HIT_S = 0.03  # two cases may annotate one hit of a video a frame apart


def run(root: Path, target: Path, *, metadata: dict[str, Any], seeds: int) -> None:
    items = []
    for stem, uses in Metadata.from_plain(metadata).uses().items():
        hits_s: list[float] = []
        for case, _ in uses:
            hits_s += [hit for hit in case.hit_times_s if all(abs(hit - known) > SAME_HIT_S for known in hits_s)]
        request = {"action": "video", "duration_s": max(case.duration_s for case, _ in uses)}
        timed = request | {"hit_times_s": sorted(hits_s)}
        path = Path("cues", "sheets", f"{digest(stem, timed)}.json")
        if not (root / path).exists():
            write_record(root / path, {"video": stem, **timed})
        item = {"name": stem, "condition": None, "path": path, "sha256": path.stem, "status": "ok"}
        items.append(item | {"id": stem, "request": request, "seeds": [(seed, seed) for seed in range(seeds)]})
        items.append(item | {"id": TIMED + stem, "request": timed, "seeds": [(0, 0)]})
    write_record(target, {"metadata": metadata, "seeds": seeds, "items": items})
