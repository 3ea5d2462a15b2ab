"""The tables of a study, arranged as boards: the models that can be compared with one another, and their controls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sfxeval.files import digest
from sfxeval.study.variation_config import SHARED_TASK
from sfxeval.tables.rows import Row
from sfxeval.tables.schemas import ALL, read_table

REGION_ACTIONS = ("inpaint", "edit")
_ACTIONS = ("vary", "morph", "inpaint", "edit", "video")  # the order of the tasks in the report


@dataclass(eq=False)
class Board:
    """One task in one condition."""

    track: str
    task: str
    condition: str | None
    action: str
    rows: dict[tuple[str, str, str], Row] = field(default_factory=dict)  # by model, metric and group
    pairs: dict[tuple[str, str, str], Row] = field(default_factory=dict)  # by metric, `model_a` and `model_b`

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row["model"] for row in self.rows.values() if row["role"] == "model"))

    @cached_property
    def controls(self) -> list[str]:
        return list(dict.fromkeys(row["model"] for row in self.rows.values() if row["role"] == "control"))

    @cached_property
    def metrics(self) -> set[str]:
        """Those for which some model has a number."""
        return {row["metric"] for row in self.rows.values() if row["role"] == "model" and row["value"] is not None}

    @property
    def has_clips(self) -> bool:
        """False for the board of the numbers that span a task's conditions."""
        return any(metric == "failure_rate" for _, metric, _ in self.rows)

    @property
    def is_region(self) -> bool:
        return self.action in REGION_ACTIONS

    @property
    def task_title(self) -> str:
        if self.track == "physics":
            return f"Physics: {self.task}"
        return "Variation" if self.task == SHARED_TASK else self.task

    @property
    def condition_title(self) -> str | None:
        prefix = {"morph": "strength ", "inpaint": "mask of "}.get(self.action, "")
        return self.condition and prefix + self.condition.replace("-caption", " caption")

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.task_title, self.condition_title]))

    def row(self, model: str, metric: str, group: str = ALL) -> Row | None:
        """A summary row that has a value."""
        found = self.rows.get((model, metric, group))
        return found if found and found["value"] is not None else None

    def value(self, model: str, metric: str) -> float | None:
        return row["value"] if (row := self.row(model, metric)) else None

    def pair(self, metric: str, model: str, other: str) -> Row | None:
        """The paired comparison, turned so that it reads `model` less `other`."""
        reverse = self.pairs.get((metric, other, model))
        return turned(reverse) if reverse else self.pairs.get((metric, model, other))

    def anchor(self, model: str, metric: str) -> str:
        """The id of a number in the page."""
        return f"n-{digest(self.track, self.task, self.condition, model, metric)}"


class Results:
    """Everything under one `tables/` folder. `homes` are the output folders that its relative paths may start at."""

    def __init__(self, folder: Path, homes: Sequence[Path]) -> None:
        self.folder, self.homes = folder, homes
        self._tables: dict[str, pa.Table] = {}
        summary, self.provenance = read_table(folder / "summary.parquet")
        self.entrants: list[dict[str, Any]] = self.provenance["entrants"]
        self.comparisons: list[Row] = self.table("comparisons").to_pylist()
        self.boards = _boards(summary.to_pylist(), self.comparisons, self.entrants)
        self.models = list(dict.fromkeys(model for board in self.boards for model in board.models))
        self.tasks: dict[tuple[str, str], list[Board]] = {}
        for board in self.boards:
            self.tasks.setdefault((board.track, board.task), []).append(board)

    def table(self, name: str) -> pa.Table:
        if name not in self._tables:
            self._tables[name] = read_table(self.folder / f"{name}.parquet")[0]
        return self._tables[name]

    def clips(self, track: str) -> pa.Table:
        return self.table(f"{track}_clips")

    def of(self, track: str) -> list[Board]:
        return [board for board in self.boards if board.track == track]

    def models_of(self, track: str) -> list[str]:
        return list(dict.fromkeys(model for board in self.of(track) for model in board.models))

    def first_board(self, track: str, model: str) -> Board:
        return next(board for board in self.of(track) if model in board.models)

    def board_with(self, track: str, model: str, metric: str) -> Board | None:
        """The first board in which a model has this number."""
        return next((board for board in self.of(track) if board.row(model, metric)), None)

    def hardware(self, track: str) -> set[str]:
        return {name for one in self.entrants if one["track"] == track and one["model"] for name in one["hardware"]}

    def locate(self, path: str | None) -> Path | None:
        """A file that the tables name, if it is still there."""
        return next((home / path for home in self.homes if path and (home / path).is_file()), None)


def turned(pair: Row) -> Row:
    """A comparison with its two sides swapped."""
    sources = {"difference": "difference", "ci_low": "ci_high", "ci_high": "ci_low"}
    negated = {key: None if pair[source] is None else -pair[source] for key, source in sources.items()}
    sides = {"model_a": "model_b", "model_b": "model_a", "condition": "condition_b", "condition_b": "condition"}
    swapped = {key: pair[source] for key, source in sides.items()}
    return pair | negated | swapped | {"better": {"a": "b", "b": "a"}.get(pair["better"])}


def select(table: pa.Table, **wanted: Any) -> pa.Table:
    """The rows whose columns have these values, None included."""
    for name, value in wanted.items():
        table = table.filter(pc.is_null(table[name]) if value is None else pc.equal(table[name], value))
    return table


def _boards(summary: list[Row], comparisons: list[Row], entrants: list[dict[str, Any]]) -> list[Board]:
    actions = {(entrant["track"], entrant["task"]): entrant["action"] for entrant in entrants}
    rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    pairs: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for source, grouped in ((summary, rows), (comparisons, pairs)):
        for row in source:
            grouped[row["track"], row["task"]].append(row)

    boards = []
    for (track, task), of_task in rows.items():
        conditions = list(dict.fromkeys(row["condition"] for row in of_task))
        # In physics, whatever has no caption mode (the controls, and audio made elsewhere) stands in every mode.
        shared = [None] if track == "physics" else []
        for condition in [one for one in conditions if one not in shared] or [None]:
            within = {condition, *shared}
            boards.append(board := Board(track, task, condition, actions[track, task]))
            for row in of_task:
                if row["condition"] in within:
                    board.rows[row["model"], row["metric"], row["group"]] = row
            for row in pairs[track, task]:
                if {row["condition"], row["condition_b"]} <= within:
                    board.pairs[row["metric"], row["model_a"], row["model_b"]] = row
    timing_only = {(board.track, board.task) for board in boards if "hit_f1" in board.metrics}
    return sorted(boards, key=lambda board: (_ACTIONS.index(board.action), (board.track, board.task) in timing_only))
