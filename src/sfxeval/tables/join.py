"""Puts the stored scores of several studies together, where their numbers can be compared."""

from collections import defaultdict
from typing import Any

import pyarrow as pa

from sfxeval.errors import InputError
from sfxeval.tables.schemas import Scores


def join(studies: dict[str, list[Scores]]) -> list[Scores]:
    """Scores that several studies share come once. Different models of one name get their study's name too."""
    first: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {}
    rivals: dict[tuple[str, str, str | None], list[tuple[str, Scores]]] = defaultdict(list)
    for study, scores in studies.items():
        for one in scores:
            track, task, model, protocol = (one.about[key] for key in ("track", "task", "model", "protocol"))
            _check(task, *first.setdefault((track, task), (study, protocol)), study, protocol)
            known = rivals[track, task, model]
            if not any(model is None or _same(one, other) for _, other in known):
                known.append((study, one))
    clashes = {(track, model) for (track, _, model), known in rivals.items() if len(known) > 1}
    return [
        _renamed(one, f"{model} ({study})") if (track, model) in clashes else one
        for (track, _, model), known in rivals.items()
        for study, one in known
    ]


def _check(task: str, study_a: str, a: dict[str, Any], study_b: str, b: dict[str, Any]) -> None:
    if differences := [f"{key}: {a.get(key)} against {b.get(key)}" for key in a | b if a.get(key) != b.get(key)]:
        heading = (
            f"{study_a} and {study_b} cannot be joined, since their numbers for {task} come from different settings"
        )
        raise InputError("\n  ".join([heading, *differences]))


def _same(a: Scores, b: Scores) -> bool:
    numbers = [field.name for field in a.table.schema if not field.name.endswith(("path", "detail"))]
    return a.table.schema == b.table.schema and a.table.select(numbers).equals(b.table.select(numbers))


def _renamed(scores: Scores, name: str) -> Scores:
    column = scores.table.schema.get_field_index("model")
    table = scores.table.set_column(column, "model", pa.array([name] * len(scores.table), pa.string()))
    return Scores(table, scores.about | {"model": name})
