"""The variation track's summary rows, paired comparisons and warnings, from stored scores."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sfxeval.study.variation_config import CONTROLS, SHARED_TASK
from sfxeval.tables import overall
from sfxeval.tables.entrants import Entrant, References
from sfxeval.tables.failures import failure_warnings, naming
from sfxeval.tables.metrics import MAX_FAILURE_RATE, METRICS
from sfxeval.tables.rows import Row, adjust, comparison_row, summary_row
from sfxeval.tables.schemas import ALL, CLIPS, Scores, TrackTables
from sfxeval.tables.statistics import Estimate, at_chance

OPTIONAL = ("kl", "text_similarity", "inside_distance_db", "outside_distance_db", "border_step_db", "edit_success")


def aggregate(scores: list[Scores]) -> TrackTables:
    scores = sorted(
        scores,
        key=lambda one: (
            one.about["task"] != SHARED_TASK,
            one.about["task"],
            one.about["model"] is None,
            one.about["model"],
        ),
    )
    summary, comparisons = [], []
    for task, of_task in itertools.groupby(scores, lambda one: one.about["task"]):
        entrants = _entrants(list(of_task))
        by_condition, by_name = defaultdict(list), defaultdict(list)
        for entrant in entrants:
            by_condition[entrant.condition].append(entrant)
            by_name[entrant.name].append(entrant)
        rows: list[Row] = []
        pairs: list[Row] = []
        for rivals in by_condition.values():
            rows += [row for entrant in rivals for row in _summarise(entrant, rivals)]
            pairs += _compare(rivals)
        rows += [row for conditions in by_name.values() for row in overall.across_conditions(conditions)]
        summary += [{"track": "variation", "task": task, **row} for row in rows]
        comparisons += _without_gappy_winners(
            adjust([{"track": "variation", "task": task, **row} for row in pairs]), rows
        )
    clips = pa.concat_tables([CLIPS.empty_table(), *(one.table for one in scores)], promote_options="default")
    warnings = [warning for one in scores for warning in _warnings(one)]
    return TrackTables(summary, comparisons, {"variation_clips": clips}, list(dict.fromkeys(warnings)))


def _entrants(scores: list[Scores]) -> list[Entrant]:
    """The models by name, then the controls from best to chance."""
    every = pa.concat_tables([one.table for one in scores], promote_options="default")
    references = References(every, scores[0].about["protocol"]["seen_classes"])
    entrants = []
    for one in scores:
        rows = defaultdict(list)
        for index, key in enumerate(
            zip(one.table["model"].to_pylist(), one.table["condition"].to_pylist(), strict=True)
        ):
            rows[key].append(index)
        entrants += [Entrant(one.table.take(indices), one.about, references) for indices in rows.values()]
    return sorted(entrants, key=lambda entrant: CONTROLS.index(entrant.name) if entrant.role == "control" else -1)


def _numbers(entrant: Entrant) -> list[tuple[str, str]]:
    """Each metric and group that this entrant has a row for, null or not."""
    averaged = [name for name, one in entrant.averages.items() if name not in OPTIONAL or one.counts.any()]
    return [*itertools.product(averaged, entrant.references.groups), *entrant.sets]


def _summarise(entrant: Entrant, rivals: list[Entrant]) -> Iterator[Row]:
    who = {"model": entrant.name, "condition": entrant.condition, "role": entrant.role}
    for metric, group in _numbers(entrant):
        controls = [rival for rival in rivals if rival.role == "control" and rival.name in METRICS[metric].chance]
        differences = [entrant.less(control, metric, group) for control in controls]
        sign = METRICS[metric].sign
        yield summary_row(
            metric,
            entrant.estimate(metric, group),
            entrant.about["protocol"],
            note=entrant.sets.get((metric, group), {}).get("reason"),
            group=group,
            at_chance=at_chance([Estimate(sign * one.value, one.replicates) for one in differences]),
            **entrant.sizes(entrant.counts(metric), group),
            **who,
        )
    for row in (*overall.worst_class(entrant), overall.speed(entrant)):
        yield row | who


def _compare(entrants: list[Entrant]) -> Iterator[Row]:
    for a, b in itertools.combinations(entrants, 2):
        if a.role != "model":
            continue
        shared = set(_numbers(b))
        for metric in [metric for metric, group in _numbers(a) if group == ALL and (metric, group) in shared]:
            difference, note = a.less(b, metric, ALL), None
            both = (a.counts(metric) > 0) & (b.counts(metric) > 0)
            if metric not in a.averages and not np.array_equal(a.present > 0, b.present > 0):
                difference, note = Estimate(np.nan, np.empty(0)), "the two sets cover different references"
            yield comparison_row(
                metric,
                difference,
                a.about["protocol"],
                model_a=a.name,
                model_b=b.name,
                condition=a.condition,
                condition_b=b.condition,
                role_b=b.role,
                n=int(both.sum()),
                n_sources=a.sizes(both, ALL)["n_sources"],
                note=note,
            )


def _without_gappy_winners(pairs: list[Row], summary: list[Row]) -> list[Row]:
    """What a model fails on is not drawn at random, so one that lacks many clips is never called the better."""
    gappy = {
        (row["model"], row["condition"])
        for row in summary
        if (row["metric"], row["group"]) == ("failure_rate", ALL) and (row["value"] or 0) > MAX_FAILURE_RATE
    }
    for pair in pairs:
        if (side := pair.get("better")) and (pair[f"model_{side}"], pair["condition"]) in gappy:
            pair |= {"better": None, "note": f"{pair[f'model_{side}']} lacks over {MAX_FAILURE_RATE:.0%} of its clips"}
    return pairs


def _warnings(scores: Scores) -> Iterator[str]:
    model, task = scores.about["model"], scores.about["task"]
    yield from (f"{model}: {notice}" if model else notice for notice in scores.about["notices"])
    rows = scores.table.select(["model", "reference", "variant", "status", "detail"]).to_pylist()
    if references := [row["detail"] for row in rows if row["status"].startswith("reference_")]:
        yield naming(f"{task}: these references are scored for no model", references, table="variation_clips")
    own = [row for row in rows if not row["status"].startswith("reference_")]
    for row in own:
        if row["status"] in ("crashed", "refused"):  # the generator's message names no file
            row["detail"] = f"{row['reference']}, variant {row['variant']}: {row['detail']}"
    yield from failure_warnings(own, task=task, outcome="cannot be scored", table="variation_clips")
