"""The physics track's summary rows, paired comparisons, warnings and official result files, from stored scores."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sfxeval.study.physics_config import CONTROLS
from sfxeval.study.physics_plan import official_path
from sfxeval.tables.failures import failure_warnings
from sfxeval.tables.metrics import METRICS
from sfxeval.tables.physics_schemas import CLIPS, STORED, TAKE, TESTS
from sfxeval.tables.rows import Row, adjust, comparison_row, summary_row
from sfxeval.tables.schemas import ALL, Scores, TrackTables, group_of
from sfxeval.tables.statistics import MIN_SOURCES, Estimate, at_chance, clustered_mean

PAPER_NOTE = "scored by our reading of the paper's rules, not by the official ones"
_UNKNOWN = Estimate(math.nan, np.empty(0))


class _Entrant:
    """A model in one caption mode, or a control. Cases that share a caption are one source in every statistic."""

    def __init__(self, scores: Scores, sheet: dict[str, Any]) -> None:
        self.about, self.sheet, self.role, self.mode = scores.about, sheet, sheet["role"], sheet["condition"]
        self.name = scores.about["model"] or sheet["model"]  # a join may have renamed it
        self.who = {"model": self.name, "condition": self.mode, "role": self.role}
        self.sources = {case: source for case, _, source in self.about["cases"]}
        self.groups = {ALL: set(self.sources)}
        for case, category, _ in self.about["cases"]:
            if category:
                self.groups.setdefault(group_of(category), set()).add(case)
        # Only the cases that a metric applies to: net confidence does not, where no direction is expected.
        self.values = {
            metric: {
                case: np.array(values, float)
                for case, values in by_case.items()
                if metric == "timing_error_ms" or None not in values
            }
            for metric, by_case in sheet["values"].items()
        }
        rows = scores.table.select(["model", "condition", "case", "status"]).to_pylist()
        own = [row for row in rows if (row["model"], row["condition"]) == (self.name, self.mode)]
        self.files = Counter((row["case"], row["status"] == "ok") for row in own)

    def cases(self, metric: str, group: str = ALL) -> list[str]:
        return [case for case in self.values.get(metric, self.values["failure_rate"]) if case in self.groups[group]]

    def estimate(self, metric: str, group: str = ALL, *, less: "_Entrant | None" = None) -> Estimate:
        """A number, or its paired difference from another entrant's on the cases that both have."""
        if found := self.sheet["sets"].get(metric):
            own = Estimate(_float(found["value"]), np.array(found["replicates"]))
            if less is None:
                return own
            return (
                own - less.estimate(metric)
                if found["videos"] == less.sheet["sets"].get(metric, {}).get("videos")
                else _UNKNOWN
            )
        cases = self.shared_cases(metric, group, less or self)
        if not cases or metric not in self.values:
            return _UNKNOWN
        values = [self.values[metric][case] - (less.values[metric][case] if less else 0) for case in cases]
        sources = np.repeat([self.sources[case] for case in cases], [len(one) for one in values])
        return clustered_mean(np.concatenate(values), sources)

    def shared_cases(self, metric: str, group: str, other: "_Entrant") -> list[str]:
        theirs = set(other.cases(metric, group))
        return [case for case in self.cases(metric, group) if case in theirs]

    def sizes(self, cases: list[str]) -> dict[str, int]:
        return {
            "n": sum(self.files[case, True] for case in cases),
            "n_missing": sum(self.files[case, False] for case in cases),
            "n_sources": len({self.sources[case] for case in cases}),
        }


def aggregate(scores: list[Scores]) -> TrackTables:
    scores = sorted(scores, key=lambda one: (one.about["task"], one.about["model"] is None, one.about["model"]))
    summary, comparisons, tests, files = [], [], [], {}
    for task, of_task in itertools.groupby(scores, lambda one: one.about["task"]):
        entrants = [_Entrant(one, sheet) for one in of_task for sheet in one.about["sheets"]]
        entrants.sort(key=lambda entrant: CONTROLS.index(entrant.name) if entrant.role == "control" else -1)
        where = {"track": "physics", "task": task}
        summary += [where | entrant.who | row for entrant in entrants for row in _summarise(entrant, entrants)]
        comparisons += adjust([where | row for row in _compare(entrants)])
        for entrant in entrants:
            tests += [where | entrant.who | row for row in entrant.sheet["tests"]]
            if results := entrant.sheet.get("official"):
                path = official_path(
                    task, entrant.name, entrant.mode, entrant.about["benchmark"], alone=entrant.about["alone"]
                )
                files[path] = json.dumps(results, indent=2, allow_nan=False) + "\n"

    stored = pa.concat_tables([one.table.cast(STORED) for one in scores]).combine_chunks()
    hits = stored.select([name for name, _ in TAKE]).take(pc.list_parent_indices(stored["hits"]))
    for field, column in zip(
        STORED.field("hits").type.value_type, pc.list_flatten(stored["hits"]).flatten(), strict=True
    ):
        hits = hits.append_column(field, column)
    tables = {
        "physics_clips": stored.select(CLIPS.names),
        "physics_tests": pa.Table.from_pylist(tests, TESTS),
        "physics_hits": hits,
    }
    warnings = [warning for one in scores for warning in _warnings(one)]
    return TrackTables(summary, comparisons, tables, list(dict.fromkeys(warnings)), files)


def _metrics(entrant: _Entrant) -> list[str]:
    found = {*entrant.values, *entrant.sheet["bootstrapped"], *entrant.sheet["sets"]}
    return sorted(found, key=list(METRICS).index)


def _summarise(entrant: _Entrant, rivals: list[_Entrant]) -> Iterator[Row]:
    protocol = entrant.about["protocol"]
    for metric, group in itertools.product(_metrics(entrant), entrant.groups):
        cases, found = entrant.cases(metric, group), entrant.sheet["sets"].get(metric, {})
        if not cases or (found and group != ALL):
            continue
        row = summary_row(metric, entrant.estimate(metric, group), protocol, note=found.get("reason"), group=group)
        row |= entrant.sizes(cases) | {"at_chance": _at_chance(entrant, rivals, metric, group)}
        row["n"] = found.get("n", row["n"])
        if bootstrapped := entrant.sheet["bootstrapped"].get(metric):
            value, low, high = bootstrapped
            row = row | {"value": value, "ci_low": low, "ci_high": high, "note": None}
            if value is None or row["n_sources"] < MIN_SOURCES:
                row |= summary_row(metric, Estimate(_float(value), np.empty(0)), protocol)
        notes = [row["note"], PAPER_NOTE if protocol["rules"]["kind"] == "paper" and not found else None]
        if (held := len(entrant.cases("failure_rate", group))) < (total := len(entrant.groups[group])):
            notes.append(f"only {held} of {total} cases have a recording")
        yield row | {"note": "; ".join(filter(None, notes)) or None}
    if timed := entrant.about["timed"]:  # of both modes, since the first pays for encoding the video
        from sfxeval.tables.overall import speed_row

        yield (
            speed_row(timed, entrant.about["generator"]["settings"])
            | entrant.sizes(list(entrant.sources))
            | {"n": len(timed)}
        )


def _at_chance(entrant: _Entrant, rivals: list[_Entrant], metric: str, group: str) -> bool | None:
    """Chance is 0 for a net confidence, and otherwise what noise scores."""
    if metric.startswith("net_confidence"):
        return at_chance([entrant.estimate(metric, group)])
    controls = [rival for rival in rivals if rival.role == "control" and rival.name in METRICS[metric].chance]
    sign, differences = METRICS[metric].sign, [entrant.estimate(metric, group, less=control) for control in controls]
    return at_chance([Estimate(sign * one.value, one.replicates) for one in differences])


def _compare(entrants: list[_Entrant]) -> Iterator[Row]:
    """Models in the same caption mode, each with the controls, and each model's two modes."""
    for a, b in itertools.combinations(entrants, 2):
        if a.role != "model" or not (a.name == b.name or a.mode == b.mode or None in (a.mode, b.mode)):
            continue
        for metric in _metrics(a):
            cases = a.shared_cases(metric, ALL, b)
            if cases and (metric in a.values or metric in b.sheet["sets"]):
                yield comparison_row(
                    metric,
                    a.estimate(metric, less=b),
                    a.about["protocol"],
                    model_a=a.name,
                    model_b=b.name,
                    condition=a.mode,
                    condition_b=b.mode,
                    role_b=b.role,
                    n=len(cases),
                    n_sources=a.sizes(cases)["n_sources"],
                    note=PAPER_NOTE if a.about["protocol"]["rules"]["kind"] == "paper" else None,
                )


def _warnings(scores: Scores) -> Iterator[str]:
    about = scores.about
    if about["stand_in"]:
        yield f"physics: {about['stand_in']} stands in for the official CLAP, so confidences are not the leaderboard's"
    if about["protocol"]["rules"]["kind"] == "paper":
        yield f"physics: the tables are {PAPER_NOTE}; the official result files are unchanged"
    yield from about["notices"]
    rows = scores.table.select(["model", "status", "detail"]).to_pylist()
    yield from failure_warnings(rows, task=about["task"], outcome="score 0", table="physics_clips")


def _float(value: float | None) -> float:
    return math.nan if value is None else value
