"""Analyse one shard. What is stored depends on no rule set and no CLAP model."""

from dataclasses import asdict
from pathlib import Path

from sfxeval.files import write_record
from sfxeval.physics.analysis import analyse
from sfxeval.physics.records import Analysis
from sfxeval.stages.generate import about_shard, clip_hashes
from sfxeval.stages.physics_takes import Take, read_takes


def run(root: Path, target: Path, *, cues: str, record: str, mode: str | None) -> None:
    takes, shard = read_takes(root, cues, record, mode)
    rows = []
    for number, take in enumerate(takes, 1):
        analysis = _analyse(root, take)
        rows.append({"key": take.key, "path": take.clip["path"], "analysis": asdict(analysis)})
        if not analysis.ok:
            print(f"warning: {analysis.message}")
        if number % 200 == 0:
            print(f"{number}/{len(takes)} analysed")
    hashes = clip_hashes(root, (row["path"] for row in rows))
    write_record(target, {"rows": rows, "hashes": hashes, **about_shard(shard)})


def _analyse(root: Path, take: Take) -> Analysis:
    clip, name = take.clip, f"{take.case.sides[take.key[2]].stem}_seed{take.clip['variant']}"
    if clip["status"] != "ok":
        return Analysis(
            None, clip["status"], clip["detail"] if clip["status"] == "missing" else f"{name}: {clip['detail']}"
        )
    if "duration_s" not in clip:  # made elsewhere: the official rules score a short file as it is
        return analyse(root / clip["path"], take.case)
    if late := [hit for hit in take.case.hit_times_s if hit > clip["duration_s"]]:
        message = f'{name} ends at {clip["duration_s"]:.2f} s, before the hit at {late[0]:g} s of "{take.case.name}"'
        return Analysis(f"{name}.wav", "hit_past_end", message)
    analysis = analyse(root / clip["path"], take.case)
    analysis.file = f"{name}.wav"
    return analysis
