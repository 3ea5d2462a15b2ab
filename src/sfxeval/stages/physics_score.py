"""Vote and score one model, or the controls, on one data set, from stored analyses alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from sfxeval.datasets.common import count, some
from sfxeval.datasets.flatsounds import SIDES, Case, Metadata
from sfxeval.embedders import catalog
from sfxeval.files import read_record
from sfxeval.physics import official
from sfxeval.physics.records import Analysis, CaseAnalyses
from sfxeval.physics.resampling import caption_groups
from sfxeval.physics.sheet import physics_sheet, single_sheet
from sfxeval.physics.votes import MIN_EQUIVALENCE_SEEDS, Rules
from sfxeval.stages.physics_takes import Key
from sfxeval.study.jobs import RULES
from sfxeval.tables.physics_schemas import STORED
from sfxeval.tables.schemas import Scores

SAME_FOR_EVERY_SEED = ("recorded", "fixed-sample")


@dataclass
class _Heard:
    """All that the earlier jobs found out about one model or control."""

    analyses: dict[Key, Analysis]
    paths: dict[Key, str | None]
    shards: list[dict[str, Any]]
    clap: dict[str, Any] | None


def run(
    root: Path,
    target: Path,
    *,
    cues: str,
    task: str,
    benchmark: str,
    model: str | None,
    entrants: dict[str, dict[str, list[Any]]],
    videos: list[str],
    training: str | None,
    references: list[str],
    constant: float | None,
    rules: dict[str, Any],
    alone: bool,
) -> None:
    stored = read_record(root / cues)
    metadata, seeds = Metadata.from_plain(stored["metadata"]), stored["seeds"]
    groups = dict(zip((case.name for case in metadata.cases), caption_groups(metadata.cases).tolist(), strict=True))
    unusable = {
        item["id"]: item for path in videos for item in read_record(root / path)["items"] if item["status"] != "ok"
    }
    make_sheet = physics_sheet if benchmark == "physics" else single_sheet
    notices = [*_doubts(metadata, seeds, task, generated=bool(videos))]
    notices += read_record(root / training)["notices"] if training else []

    rows, sheets, fad_embedder = [], [], None
    hashes: dict[str, str] = {}
    for name, jobs in entrants.items():
        heard = _read(root, jobs, constant)
        notices += [f"{name}, {task}: {notice}" for shard in heard.shards for notice in shard["notices"]]
        hashes |= {path: content for shard in heard.shards for path, content in shard["hashes"].items()}
        cases = metadata.cases
        if name == "recorded":
            cases = [case for case in cases if (None, case.name, 0, 0) in heard.analyses]
            notices += _lack_of_recordings(task, len(cases), len(metadata.cases))
        own_seeds = [0] * seeds if name in SAME_FOR_EVERY_SEED else list(range(seeds))
        for mode in jobs["modes"] if cases else []:
            analyses = [_of_case(heard, mode, case, own_seeds, unusable) for case in cases]
            sheet = make_sheet(cases, analyses, Rules(**rules), recorded=name == "recorded")
            who = {"task": task, "model": name, "condition": mode, "role": "model" if model else "control"}
            rows += [
                who | row | {"path": heard.paths.get((mode, row["case"], SIDES.index(row["side"]), row["seed"]))}
                for row in sheet.clips
                if row["seed"] in own_seeds
            ]
            kept = {**who, "values": sheet.values, "bootstrapped": sheet.bootstrapped, "tests": sheet.tests, "sets": {}}
            if model:
                kept["official"] = official.results(metadata, analyses, stand_in=_stand_in(heard.clap))
                notices += _short_files(f"{name}, {task}", cases, analyses)
            if references and name != "recorded":
                from sfxeval.stages.physics_distances import distances

                paths = [[root / path for path in part] for part in (references, jobs["embeddings"])]
                kept["sets"], fad_embedder = distances(metadata, groups, *paths, mode=mode, heard=heard.analyses)
            sheets.append(kept)

    uses = metadata.uses()
    timed = [
        clip | {"source": groups[uses[clip["id"]][0][0].name]}
        for shard in heard.shards
        for clip in shard["timed"]
        if model
    ]
    about = {
        "track": "physics",
        "task": task,
        "model": model,
        "action": "video",
        "benchmark": benchmark,
        "alone": alone,
        "protocol": {
            "metadata_md5": metadata.md5,
            "seeds": seeds,
            "rules": rules,
            "clap": heard.clap,
            "fad_embedder": fad_embedder,
            "revisions": [RULES[f"physics_{rule}"].revision for rule in ("analyse", "gate", "embed", "score")],
        },
        "cases": [(case.name, case.category, groups[case.name]) for case in metadata.cases],
        "sheets": sheets,
        "hashes": hashes,
        "stand_in": _stand_in(heard.clap),
        "generator": heard.shards[0]["generator"] if model else None,
        "timed": timed,
        "notices": list(dict.fromkeys(notices)),
    }
    Scores(pa.Table.from_pylist(official.without_nan(rows), STORED), official.without_nan(about)).write(target)


def _read(root: Path, jobs: dict[str, list[Any]], constant: float | None) -> _Heard:
    shards = [read_record(root / path) for path in jobs["analyses"]]
    gates = [read_record(root / path) for path in jobs["gates"]]
    rows: dict[Any, dict[str, Any]] = {tuple(row["key"]): row for shard in shards for row in shard["rows"]}
    scores = {tuple(key): score for gate in gates for key, score in gate["scores"]}
    analyses = {
        key: Analysis.from_dict(row["analysis"] | {"clap": scores.get(key, constant or 0.0)})
        for key, row in rows.items()
    }
    clap = gates[0]["embedder"] if gates else None if constant is None else {"name": f"constant:{constant:g}"}
    return _Heard(analyses, {key: row["path"] for key, row in rows.items()}, shards, clap)


def _of_case(heard: _Heard, mode: str | None, case: Case, seeds: list[int], unusable: dict[str, Any]) -> CaseAnalyses:
    """Nothing is generated for a video that cannot be read, and its seeds count as missing."""
    return [
        [
            Analysis(None, item["status"], item["detail"])
            if (item := unusable.get(side.stem))
            else heard.analyses[mode, case.name, number, seed]
            for seed in seeds
        ]
        for number, side in enumerate(case.sides)
    ]


def _stand_in(clap: dict[str, Any] | None) -> str | None:
    """What took the place of the pinned CLAP model, if anything did."""
    if clap is None or "weights" not in clap:
        return clap["name"] if clap else None
    is_official = (clap["name"], clap["weights"], clap["precision"]) == (
        "clap",
        catalog.weights_hash("clap", None),
        "exact",
    )
    return (
        None if is_official else f"{clap['name']} (weights {str(clap['weights'])[:12]}, precision {clap['precision']})"
    )


def _doubts(metadata: Metadata, seeds: int, task: str, *, generated: bool) -> Iterator[str]:
    if seeds < MIN_EQUIVALENCE_SEEDS and any(
        case.is_pair and "no_change" in case.tests.values() for case in metadata.cases
    ):
        yield f"{task}: with fewer than {MIN_EQUIVALENCE_SEEDS} seeds, every pair that expects no change scores 0"
    torn = [
        stem for stem, uses in metadata.uses().items() if len({case.sides[side].caption for case, side in uses}) > 1
    ]
    if torn and generated:
        yield f"{task}: {count(torn, 'video')} with several captions, generated with the first: {some(torn)}"


def _lack_of_recordings(task: str, recorded: int, total: int) -> Iterator[str]:
    reason = 'a pair needs "recorded" in its metadata, since its soundtracks are warped; any other video a soundtrack'
    if not recorded:
        yield f"{task}: there is no `recorded` control, as no true sound is at hand ({reason})"
    elif recorded < total:
        yield f"{task}: the `recorded` control is not comparable, with only {recorded} of {total} cases ({reason})"


def _short_files(who: str, cases: list[Case], analyses: list[CaseAnalyses]) -> Iterator[str]:
    short = {
        str(one.file)
        for case, sides in zip(cases, analyses, strict=True)
        for seeds in sides
        for one in seeds
        if one.ok and one.duration_s < max(case.hit_times_s, default=0)
    }
    if short:
        yield f"{who}: {count(short, 'file')} ending before a hit, which the official rules allow: {some(short)}"
