"""The parts of summary and comparison rows that both tracks fill in the same way."""

import math
from collections import defaultdict
from typing import Any

from sfxeval.tables.metrics import METRICS
from sfxeval.tables.statistics import ALPHA, MIN_SOURCES, Estimate, holm

Row = dict[str, Any]


def number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def summary_row(
    metric: str, estimate: Estimate, protocol: dict[str, Any], *, note: str | None = None, **more: Any
) -> Row:
    """A number with its interval and embedder. `note` says why it is null, or how to read it."""
    low, high = estimate.interval
    if note is None and math.isnan(low):
        note = "no clip has a value" if math.isnan(estimate.value) else f"no interval below {MIN_SOURCES} sources"
    embedder = protocol.get(METRICS[metric].embedder or "") or {}
    return {
        "metric": metric,
        "value": number(estimate.value),
        "ci_low": number(low),
        "ci_high": number(high),
        "embedder": embedder.get("name"),
        "embedder_weights": embedder.get("weights"),
        "precision": embedder.get("precision"),
        "note": note,
        **more,
    }


def comparison_row(metric: str, difference: Estimate, protocol: dict[str, Any], **more: Any) -> Row:
    """`difference` is of `model_a` less `model_b`. `adjust` completes the row."""
    low, high = difference.interval
    return {
        "metric": metric,
        "basis": "distance_to_target" if METRICS[metric].has_target else "value",
        "difference": number(difference.value),
        "ci_low": number(low),
        "ci_high": number(high),
        "p_value": number(difference.p_value),
        "embedder": (protocol.get(METRICS[metric].embedder or "") or {}).get("name"),
        **more,
    }


def adjust(rows: list[Row]) -> list[Row]:
    """Add Holm's p-values, and which side is better where they are significant.

    A family is one metric in one task and condition: the pairs of models, and apart from them those with a control.
    """
    families = defaultdict(list)
    for row in rows:
        families[row["task"], row["metric"], row["condition"], row["condition_b"], row["role_b"]].append(row)
    for family in families.values():
        adjusted = holm([math.nan if row["p_value"] is None else row["p_value"] for row in family])
        for row, p_value in zip(family, adjusted, strict=True):
            metric = METRICS[row["metric"]]
            row["p_adjusted"] = number(p_value)
            if p_value < ALPHA and metric.better is not None:
                row["better"] = "a" if metric.sign * row["difference"] > 0 else "b"
    return rows
