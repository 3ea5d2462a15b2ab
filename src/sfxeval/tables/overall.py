"""Variation numbers that are no plain mean over clips: the worst class, speed, and response across conditions."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sfxeval.tables.entrants import Entrant
from sfxeval.tables.rows import Row, number, summary_row
from sfxeval.tables.schemas import ALL
from sfxeval.tables.statistics import Estimate, clustered_mean

RESPONSES = {
    "strength_alignment_rho": "alignment",
    "strength_diversity_rho": "diversity",
    "strength_text_rho": "text_similarity",
}
UNKNOWN = Estimate(math.nan, np.empty(0))


def worst_class(entrant: Entrant) -> Iterator[Row]:
    """A class with no usable clip is the worst of all, and makes this null. The interval is that class's own."""
    asked = entrant.counts("failure_rate")
    classes = [group for group, within in entrant.references.classes.items() if asked[within].any()]
    if estimates := {group: entrant.estimate("alignment", group) for group in classes}:
        worst = min(estimates, key=lambda group: np.nan_to_num(estimates[group].value, nan=-np.inf))
        sizes = entrant.sizes(entrant.counts("alignment"), worst)
        yield summary_row(
            "worst_class_alignment", estimates[worst], entrant.about["protocol"], note=worst, group=ALL, **sizes
        )


def speed(entrant: Entrant) -> Row:
    timed = [clip for clip in entrant.about["timed"] if clip["condition"] == entrant.condition]
    sizes = entrant.sizes(entrant.present, ALL)
    if not timed:
        return summary_row("variants_per_hour", UNKNOWN, {}, note="not generated here", group=ALL, **sizes | {"n": 0})
    return speed_row(timed, entrant.about["generator"]["settings"]) | sizes | {"n": len(timed)}


def speed_row(timed: list[dict[str, Any]], settings: dict[str, Any]) -> Row:
    """`variants_per_hour`, from the worker's records of finished clips, each with its `source`. Loading is left out."""
    sources = np.unique([clip["source"] for clip in timed], return_inverse=True)[1]
    seconds = clustered_mean(np.array([clip["seconds"] for clip in timed]), sources)
    steps = f", {settings['steps']} steps" if "steps" in settings else ""
    note = (
        f"{' and '.join(sorted({clip['hardware'] for clip in timed}))}{steps}, batch size 1, "
        f"load time {np.median([clip['load_s'] for clip in timed]):.1f} s, "
        f"peak memory {max(clip['peak_mib'] for clip in timed)} MiB"
    )
    row = summary_row("variants_per_hour", Estimate(3600 / seconds.value, np.empty(0)), {}, note=note, group=ALL)
    fastest, slowest = seconds.interval
    return row | {"ci_low": number(3600 / slowest), "ci_high": 3600 / fastest if fastest > 0 else None}


def across_conditions(entrants: list[Entrant]) -> Iterator[Row]:
    """For one model, from its entrant in each condition. These rows have no condition."""
    first = entrants[0]
    if len(entrants) < 2 or first.role != "model":
        return
    protocol, references = first.about["protocol"], first.references
    sizes = first.sizes(np.sum([one.present for one in entrants], axis=0), ALL)
    who = {"model": first.name, "role": first.role, "group": ALL, **sizes}
    who["n_missing"] = int(sum(one.missing.sum() for one in entrants))

    ordered = sorted(entrants, key=lambda one: np.nan_to_num(one.estimate("alignment", ALL).value, nan=-np.inf))
    note = f"from {ordered[0].condition} to {ordered[-1].condition}"
    yield summary_row("alignment_spread", ordered[-1].less(ordered[0], "alignment", ALL), protocol, note=note, **who)
    if strengths := first.about["strengths"]:
        levels = np.array([strengths[one.condition] for one in entrants])
        for metric, response in RESPONSES.items():
            values = np.array([one.averages[response].values for one in entrants]).T
            if response != "text_similarity" or protocol["text_embedder"]:
                yield summary_row(metric, references.mean(rank_correlations(levels, values), ALL), protocol, **who)


def rank_correlations(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Spearman's correlation of each row with the levels: 0 for a row that does not respond, NaN for one with a gap."""
    x, y = (np.sign(one[..., :, None] - one[..., None, :]).sum(axis=-1) for one in (levels, values))  # centred ranks
    return y @ x / np.maximum(np.linalg.norm(y, axis=1) * np.linalg.norm(x), np.finfo(float).tiny)
