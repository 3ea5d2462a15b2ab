"""The columns of each table, and Parquet files that carry a format version and their provenance."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sfxeval.errors import InputError
from sfxeval.files import FORMAT_VERSION, atomic, check_format
from sfxeval.tables.metrics import PER_CLIP

ALL = "all"
SEEN_GROUPS = {"seen classes": True, "unseen classes": False}

_TEXT, _NUMBER, _COUNT, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()


def _schema(*runs: tuple[str, pa.DataType]) -> pa.Schema:
    return pa.schema([(name, kind) for names, kind in runs for name in names.split()])


SUMMARY = _schema(
    ("track task model condition role group metric", _TEXT),
    ("value ci_low ci_high", _NUMBER),
    ("n n_missing n_sources", _COUNT),
    ("embedder embedder_weights precision", _TEXT),
    ("at_chance incomplete", _FLAG),
    ("note", _TEXT),
)
COMPARISONS = _schema(
    ("track task metric model_a model_b condition condition_b role_b basis", _TEXT),
    ("difference ci_low ci_high p_value p_adjusted", _NUMBER),
    ("n n_sources", _COUNT),
    ("better embedder note", _TEXT),
)
CLIPS = _schema(
    ("task model condition role reference", _TEXT),
    ("variant", _COUNT),
    ("label source status detail", _TEXT),
    (" ".join([*PER_CLIP, "fad_outlier", "region_start_s", "region_end_s"]), _NUMBER),
    ("reference_path path", _TEXT),
)
AGREEMENT = _schema(
    ("track task condition listeners level metric", _TEXT),
    ("rho ci_low ci_high p_value", _NUMBER),
    ("n", _COUNT),
    ("embedder note", _TEXT),
)
RATERS = _schema(("test question rater screening", _TEXT), ("n n_used n_set_aside", _COUNT))


def group_of(label: str | None) -> str:
    """A class's or category's name in the `group` column, where None stands for all of them."""
    return ALL if label is None else f"{label} (class)" if label in (ALL, *SEEN_GROUPS) else label


def write_table(path: Path, table: pa.Table, provenance: dict[str, Any]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "provenance": json.dumps(provenance)}
    with atomic(path) as partial, partial.open("wb") as stream:
        pq.write_table(table.replace_schema_metadata(metadata), stream)


def read_table(path: Path) -> tuple[pa.Table, dict[str, Any]]:
    """A table that `write_table` wrote, and its provenance."""
    try:
        with path.open("rb") as stream:
            table = pq.ParquetFile(stream).read()
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged ({error}); delete it, and run the study again") from error
    check_format(int(table.schema.metadata[b"format_version"]), path)
    return table.replace_schema_metadata(), json.loads(table.schema.metadata[b"provenance"])


@dataclass(frozen=True)
class Scores:
    """What a scoring job of either track stores for one model, or for the controls, in one task.

    `table` has a `model` column. `about` has `track`, `task`, `model` (None for the controls), `notices`, `generator`
    (of the shard record), and `protocol`: whatever two studies must share for their numbers to stand in one table.
    """

    table: pa.Table
    about: dict[str, Any]

    def write(self, path: Path) -> None:
        write_table(path, self.table, self.about)

    @classmethod
    def read(cls, path: Path) -> "Scores":
        return cls(*read_table(path))


@dataclass
class TrackTables:
    """What one track gives to the tables."""

    summary: list[dict[str, Any]]
    comparisons: list[dict[str, Any]]
    tables: dict[str, pa.Table]  # its own, by file stem
    warnings: list[str]
    files: dict[str, str] = field(default_factory=dict)  # further text files, by their path in the output folder
