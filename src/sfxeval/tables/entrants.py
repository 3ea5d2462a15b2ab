"""A model's or control's clips in one task and condition, averaged for each reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sfxeval.tables.metrics import METRICS, PER_CLIP
from sfxeval.tables.schemas import ALL, SEEN_GROUPS, group_of
from sfxeval.tables.statistics import Estimate, clustered_mean


class References:
    """A task's references in a fixed order, their source recordings, and the groups that they form."""

    def __init__(self, clips: pa.Table, seen_classes: list[str]) -> None:
        known = clips.group_by(["reference", "label", "source"]).aggregate([]).sort_by("reference")
        self.names = known["reference"]
        self.sources = np.unique(known["source"].to_pylist(), return_inverse=True)[1]
        labels = known["label"].to_pylist()
        self.classes = {
            group_of(label): np.array([one == label for one in labels]) for label in sorted(set(labels) - {None})
        }
        seen = np.array([label in seen_classes for label in labels])
        regrouped = {group: seen == is_seen for group, is_seen in SEEN_GROUPS.items() if seen_classes}
        self.groups = {ALL: np.ones(len(labels), bool), **regrouped, **self.classes}

    def mean(self, values: np.ndarray, group: str) -> Estimate:
        """Of one value for each reference."""
        return clustered_mean(values[self.groups[group]], self.sources[self.groups[group]])


@dataclass(frozen=True)
class Averages:
    """One metric, for each reference: NaN where none of its variants has a value."""

    values: np.ndarray
    compared: np.ndarray  # the mean distance from the target, for a metric that has one
    counts: np.ndarray


class Entrant:
    def __init__(self, clips: pa.Table, about: dict[str, Any], references: References) -> None:
        first = clips.slice(0, 1).to_pylist()[0]
        self.name, self.condition, self.role = first["model"], first["condition"], first["role"]
        self.about, self.references = about, references
        self._index = pc.index_in(clips["reference"], references.names).to_numpy()
        ok = pc.equal(clips["status"], "ok").to_numpy()
        bad_reference = pc.starts_with(clips["status"], "reference_").to_numpy()
        self.present, self.missing = self._sum(ok), self._sum(~ok)

        columns = {metric: clips[metric].to_numpy() for metric in PER_CLIP}
        columns["failure_rate"] = np.where(bad_reference, np.nan, ~ok)
        self.averages = {metric: self._average(metric, values) for metric, values in columns.items()}
        self.sets = {
            (found["metric"], found["group"]): found
            for found in about["estimates"]
            if found["condition"] == self.condition and (self.role == "model" or found["model"] == self.name)
        }

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._index, values, len(self.references.sources))

    def _average(self, metric: str, values: np.ndarray) -> Averages:
        counts = self._sum(~np.isnan(values))
        with np.errstate(invalid="ignore"):
            means = [self._sum(np.nan_to_num(one)) / counts for one in (values, METRICS[metric].compared(values))]
        return Averages(means[0], means[1], counts)

    def estimate(self, metric: str, group: str) -> Estimate:
        if metric in self.averages:
            return self.references.mean(self.averages[metric].values, group)
        found = self.sets.get((metric, group), {"value": np.nan, "replicates": []})
        return Estimate(found["value"], np.array(found["replicates"]))

    def less(self, other: "Entrant", metric: str, group: str) -> Estimate:
        """The paired difference; of a mean, on the references that both have."""
        if metric in self.averages:
            return self.references.mean(self.averages[metric].compared - other.averages[metric].compared, group)
        return self.estimate(metric, group) - other.estimate(metric, group)

    def counts(self, metric: str) -> np.ndarray:
        """For each reference, the clips behind this metric."""
        return self.averages[metric].counts if metric in self.averages else self.present

    def sizes(self, counts: np.ndarray, group: str) -> dict[str, int]:
        within = self.references.groups[group]
        return {
            "n": int(counts[within].sum()),
            "n_missing": int(self.missing[within].sum()),
            "n_sources": len(np.unique(self.references.sources[within & (counts > 0)])),
        }
