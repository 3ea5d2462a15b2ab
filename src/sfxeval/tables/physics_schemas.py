"""The columns of the physics track's own tables."""

import pyarrow as pa

from sfxeval.datasets.flatsounds import METRICS

_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()


def _fields(*runs: tuple[str, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for names, kind in runs for name in names.split()]


# What names a file, as one side of one case.
TAKE = _fields(("task model condition role case category side video", _TEXT), ("seed", _COUNT))
CLIPS = pa.schema(
    TAKE
    + _fields(
        ("status detail", _TEXT),
        ("hit_coverage hit_coverage_above_chance clap hit_f1 hit_precision timing_error_ms", _NUMBER),
        (" ".join(METRICS), _NUMBER),
        ("path", _TEXT),
    )
)
_HIT = _fields(
    ("hit", _COUNT),
    ("matched", pa.bool_()),
    (" ".join(["anchor_s", *(metric for metric in METRICS if metric != "temporal_modulation")]), _NUMBER),
)
STORED = CLIPS.append(pa.field("hits", pa.list_(pa.struct(_HIT))))
TESTS = pa.schema(
    _fields(
        ("task model condition role case category evaluation_method metric expected", _TEXT),
        ("confidence opposite_confidence net_confidence", _NUMBER),
        ("n_valid n_total", _COUNT),
        ("factual_mean counterfactual_mean delta", _NUMBER),
    )
)
