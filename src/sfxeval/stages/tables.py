"""Write the Parquet tables and the printed summary, from stored scores alone."""

import importlib
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa

from sfxeval import __version__
from sfxeval.files import atomic, write_record
from sfxeval.report.cautions import flagged
from sfxeval.report.results import Results
from sfxeval.stages.ratings import UNRATED, Collected, collect
from sfxeval.study.jobs import RULES, SUMMARY_TEXT
from sfxeval.tables import text
from sfxeval.tables.schemas import COMPARISONS, SUMMARY, Scores, TrackTables, write_table

_LIBRARIES = ("numpy", "scipy", "soundfile", "librosa", "torch", "transformers", "snakemake")


def run(root: Path, target: Path, *, scores: list[str], config: dict[str, Any], ratings: dict[str, Any]) -> None:
    stored = [Scores.read(root / path) for path in scores]
    write_tables(root, stored, config=config, heard=collect(stored, **ratings))
    write_record(target, {})


def write_tables(
    root: Path, scores: list[Scores], *, config: dict[str, Any], heard: Collected = UNRATED, lacking: Sequence[str] = ()
) -> None:
    """`lacking` names the models whose scores should have been there, and marks every table as incomplete."""
    tracks: list[TrackTables] = [
        importlib.import_module(f"sfxeval.tables.{track}").aggregate([s for s in scores if s.about["track"] == track])
        for track in sorted({one.about["track"] for one in scores}, reverse=True)
    ]
    if heard.ratings:
        from sfxeval.tables import listeners

        tracks.append(listeners.aggregate(heard.ratings, scores, [row for track in tracks for row in track.summary]))
    summary = [row | {"incomplete": bool(lacking)} for track in tracks for row in track.summary]
    warnings = [f"INCOMPLETE: there are no scores for {', '.join(lacking)}"] if lacking else []
    warnings += [warning for track in tracks for warning in track.warnings] + heard.warnings
    generators = {one.about["model"]: one.about["generator"] for one in scores if one.about["generator"]}
    notes = [f"{model}: {note}" for model, generator in generators.items() if model for note in generator["notes"]]
    tables = {
        "summary": pa.Table.from_pylist(summary, SUMMARY),
        "comparisons": pa.Table.from_pylist([row for track in tracks for row in track.comparisons], COMPARISONS),
        **{name: table for track in tracks for name, table in track.tables.items()},
    }
    kept = ("track", "task", "model", "action", "protocol", "generator")
    provenance = {
        "versions": {
            "sfxeval": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
        "config": config,
        "incomplete": list(lacking),
        "notes": notes,
        "warnings": warnings,
        "entrants": [{key: one.about.get(key) for key in kept} | _hardware(one) for one in scores],
    }

    # The tables have fixed names, so a record says which plan they belong to. It goes first, and comes back last.
    for stale in (root / RULES["tables"].folder).glob("*.json"):
        stale.unlink()
    tracks_own = ("tables/variation_*.parquet", "tables/physics_*.parquet", "official/**/*_results.json")
    for stale in [path for pattern in (*tracks_own, "tables/listening_*.parquet") for path in root.glob(pattern)]:
        stale.unlink()
    paths = [root / "tables" / f"{name}.parquet" for name in tables]
    for path, table in zip(paths, tables.values(), strict=True):
        write_table(path, table, provenance)
    for name, content in [file for track in tracks for file in track.files.items()]:
        paths.append(root / name)
        with atomic(root / name) as partial:
            partial.write_text(content, encoding="utf-8")
    unfit = [caution.text for caution in flagged(Results(root / "tables", []))]
    with atomic(root / SUMMARY_TEXT) as partial:
        partial.write_text(text.render(summary, notes, warnings + unfit, paths), encoding="utf-8")


def _hardware(scores: Scores) -> dict[str, list[Any]]:
    timed = scores.about.get("timed", [])
    return {key: sorted({clip[key] for clip in timed}) for key in ("hardware", "rate_hz")}
