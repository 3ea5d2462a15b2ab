"""One model's, or the controls', scores in one variation task. The tables are made from these files alone."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sfxeval.embedders import Embedding
from sfxeval.errors import InputError
from sfxeval.files import digest, read_record
from sfxeval.metrics import classifier, identity, sets
from sfxeval.stages import embeddings as stored
from sfxeval.stages.trials import reference_sound
from sfxeval.study.jobs import RULES
from sfxeval.tables.schemas import CLIPS, SEEN_GROUPS, Scores, group_of

Row = dict[str, Any]


def run(
    root: Path,
    target: Path,
    *,
    requests: str,
    crop_s: float | None,
    task: str,
    model: str | None,
    measures: list[str],
    embeddings: dict[str, list[str]],
    extra_metrics: list[str],
    seen_classes: list[str],
) -> None:
    prepared = read_record(root / requests)
    items = prepared["items"]
    measured = [read_record(root / path) for path in measures]
    rows = [
        row | {"task": task, "model": row["control"] or model, "role": "control" if row["control"] else "model"}
        for part in measured
        for row in part["rows"]
    ]
    keys = {row["sound"] for row in rows} | {reference_sound(item).key for item in items}
    vectors, embedder = stored.load([root / path for path in embeddings["embedder"]], keys, rows=False)
    frames, fad_embedder = stored.load([root / path for path in embeddings["fad_embedder"]], keys)
    references = {
        (item["condition"], item["name"]): item
        for item in items
        if reference_sound(item).key in vectors and reference_sound(item).key in frames
    }
    for row in rows:
        if row["status"] == "ok" and (row["condition"], row["reference"]) not in references:
            _fail(row, "reference_not_embedded", f"{row['reference_path']} gives no finite embedding")
        elif row["status"] == "ok" and not (row["sound"] in vectors and row["sound"] in frames):
            _fail(row, "not_embedded", f"{row['path']} gives no finite embedding")

    text_sides = [
        (about.pop("texts", {}), found, about) for about, found in ((embedder, vectors), (fad_embedder, frames))
    ]
    texts, text_space, text_embedder = max(text_sides, key=lambda side: bool(side[0]))
    for (_, condition, name), trial in _grouped(_ok(rows), "model", "condition", "reference").items():
        item = references[condition, name]
        _add_identity(trial, vectors[reference_sound(item).key], vectors)
        if "kl" in extra_metrics:
            _add_kl(trial, frames[reference_sound(item).key], frames)
        if texts:
            _set(
                trial,
                "text_similarity",
                identity.alignment(texts[item["request"]["text"]], _vectors(trial, text_space)),
            )

    estimates = []
    for (name, condition), expected in _grouped(rows, "model", "condition").items():
        real = [item for (its_condition, _), item in references.items() if its_condition == condition]
        found = _set_metrics(real, _ok(expected), frames, extra_metrics, seen_classes)
        estimates += [{"model": name, "condition": condition, **estimate} for estimate in found]

    shards = [part["shard"] for part in measured if part["shard"]]
    sources = {item["id"]: item["source"] for item in items}
    about = {
        "track": "variation",
        "task": task,
        "model": model,
        "action": items[0]["request"]["action"],
        "strengths": {item["condition"]: item["request"]["strength"] for item in items if item["request"]["strength"]},
        "protocol": {  # what two studies must share for their numbers to stand in one table
            "references": digest([(item["name"], item["sha256"], item["source"]) for item in items]),
            "requests": digest([(item["request"], item["seeds"], item["controls"]) for item in items]),
            "crop_s": crop_s,
            "embedder": embedder,
            "fad_embedder": fad_embedder,
            "text_embedder": text_embedder if texts else None,
            "seen_classes": seen_classes,
            "extra_metrics": extra_metrics,
            "revisions": [RULES[rule].revision for rule in ("embed", "measure", "score")],
        },
        "estimates": estimates,
        "hashes": {path: content for part in measured for path, content in part["hashes"].items()},
        "generator": shards[0]["generator"] if shards else None,
        "timed": [clip | {"source": sources[clip["id"]]} for shard in shards for clip in shard["timed"]],
        "notices": [notice for part in shards or [prepared] for notice in part["notices"]],
    }
    Scores(pa.Table.from_pylist([_without_nan(row) for row in rows], CLIPS), about).write(target)


def _add_identity(trial: list[Row], reference: Embedding, vectors: dict[str, Embedding]) -> None:
    variants = _vectors(trial, vectors)
    _set(trial, "alignment", identity.alignment(reference.vector, variants))
    _set(trial, "diversity", [identity.diversity(variants)] * len(trial))


def _add_kl(trial: list[Row], reference: Embedding, frames: dict[str, Embedding]) -> None:
    if reference.logits is None:
        raise InputError("kl needs a classifier, and fad_embedder gives no logits; take kl out of extra_metrics")
    _set(
        trial,
        "kl",
        classifier.kl_divergence(reference.logits, np.array([frames[row["sound"]].logits for row in trial])),
    )


def _set_metrics(
    items: list[dict[str, Any]], rows: list[Row], frames: dict[str, Embedding], extra: list[str], seen: list[str]
) -> list[dict[str, Any]]:
    """The distances between sets, which are too slow for table time. Also gives each row its outlier score."""

    def clip(key: str, label: str | None, unit: str, source: str) -> sets.ClipRows:
        return sets.ClipRows(frames[key].rows, label, unit, source, frames[key].logits)

    real = [clip(reference_sound(item).key, item["request"]["label"], item["source"], item["source"]) for item in items]
    made = [clip(row["sound"], row["label"], row["source"], row["variant_source"]) for row in rows]
    _set(rows, "fad_outlier", sets.outlier_scores(real, made))
    found = {
        (metric, group_of(label)): one for (metric, label), one in sets.set_metrics(real, made, extra=extra).items()
    }
    for group, is_seen in SEEN_GROUPS.items() if seen else ():
        parts = [[one for one in clips if (one.label in seen) == is_seen] for clips in (real, made)]
        pooled = sets.set_metrics(*parts, extra=extra)
        found |= {(metric, group): one for (metric, label), one in pooled.items() if label is None}
    return [
        {"metric": metric, "group": group, **vars(one), "replicates": one.replicates.tolist()}
        for (metric, group), one in found.items()
    ]


def _fail(row: Row, status: str, detail: str) -> None:
    print(f"warning: {detail}")
    row |= {key: None for key, value in row.items() if isinstance(value, float) and not key.startswith("region_")}
    row |= {"status": status, "detail": detail}


def _ok(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["status"] == "ok"]


def _grouped(rows: list[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return groups


def _vectors(rows: list[Row], embeddings: dict[str, Embedding]) -> np.ndarray:
    return np.array([embeddings[row["sound"]].vector for row in rows])


def _set(rows: list[Row], column: str, values: Iterable[float]) -> None:
    for row, value in zip(rows, values, strict=True):
        row[column] = float(value)


def _without_nan(row: Row) -> Row:
    return {key: value for key, value in row.items() if not isinstance(value, float) or np.isfinite(value)}
