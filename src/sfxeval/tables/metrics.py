"""What the tables and the report need to know of each metric: its unit, its direction and what chance is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sfxeval.datasets import flatsounds

MAX_FAILURE_RATE = 0.05  # a model that lacks more of its clips leads in nothing
BOTH = ("other-class", "noise")
NOISE = ("noise",)  # pooled over classes, `other-class` is simply real audio


@dataclass(frozen=True)
class Metric:
    title: str
    better: Literal["higher", "lower"] | float | None  # a number is a target; None is no direction
    unit: str = ""
    requirements: tuple[str, ...] = ()
    chance: tuple[str, ...] = ()  # the controls that a model has to beat
    embedder: str | None = None  # the key of the protocol that names the embedder behind it
    headline: bool = False  # shown at the end of a run

    @property
    def has_target(self) -> bool:
        return isinstance(self.better, int | float)

    def compared(self, values: np.ndarray) -> np.ndarray:
        """What is compared between models: the values, or their distances from the target."""
        return np.abs(values - self.better) if isinstance(self.better, int | float) else values

    @property
    def sign(self) -> int:
        """1 where more of what is compared is better, else -1."""
        return 1 if self.better == "higher" else -1


# Columns of variation_clips.parquet that are averaged.
PER_CLIP = {
    "alignment": Metric("Alignment", "higher", "", ("R2",), BOTH, "embedder", headline=True),
    "diversity": Metric("Diversity", "higher", "", ("R3",), (), "embedder", headline=True),
    "near_duplicate_rate": Metric("Near duplicates", "lower", "share", ("R3",)),
    "fwhm_ratio": Metric("Transient width ratio", 1.0, "", ("R4", "R5"), BOTH),
    "pre_onset_delta": Metric("Pre-onset change", 0.0, "", ("R4", "R5"), BOTH),
    "onset_error_ms": Metric("Onset error", "lower", "ms", ("R4", "R5"), BOTH),
    "onset_recall": Metric("Onset recall", "higher", "share", ("R4",), BOTH),
    "onset_skill": Metric("Onset skill", "higher", "", ("R4",), BOTH, headline=True),
    "envelope_correlation": Metric("Envelope correlation", "higher", "", ("R4", "R5"), BOTH),
    "envelope_dtw": Metric("Envelope distance", "lower", "", ("R4", "R5"), BOTH),
    "loudness_drift_db": Metric("Loudness drift", 0.0, "dB", ("R5",)),
    "bandwidth_ratio": Metric("Bandwidth ratio", 1.0, "", ("R1",)),
    "kl": Metric("KL divergence", "lower", "nats", ("R2",), BOTH, "fad_embedder"),
    "text_similarity": Metric("Similarity to the target text", "higher", "", ("R6",), (), "text_embedder"),
    "inside_distance_db": Metric("Change inside the region", None, "dB", ("R7",)),
    "outside_distance_db": Metric("Change outside the region", "lower", "dB", ("R7",), headline=True),
    "border_step_db": Metric("Step at the borders", "lower", "dB", ("R7",)),
    "edit_success": Metric("Edit went as asked", "higher", "share", ("R7",), headline=True),
}

# Worked out for a whole set of clips, by the scoring job.
PER_SET = {
    "fad": Metric("FAD", "lower", "", ("R1",), NOISE, "fad_embedder", headline=True),
    "fad_per_class": Metric("FAD per class", "lower", "", ("R1",), BOTH, "fad_embedder"),
    "kad": Metric("KAD", "lower", "", ("R1",), NOISE, "fad_embedder"),
    "fad_inf": Metric("FAD at infinite n", "lower", "", ("R1",), NOISE, "fad_embedder"),
    "inception_score": Metric("Inception score", "higher", "", ("R1",), NOISE, "fad_embedder"),
}

# The physics track's own. A net confidence is at chance unless it is above 0.
PHYSICS = {
    "confidence": Metric("Confidence", "higher", "", (), NOISE, "clap", headline=True),
    "net_confidence": Metric("Net confidence", "higher", "", (), (), "clap", headline=True),
    "hit_f1": Metric("Hit F1", "higher", "", (), NOISE, headline=True),
    "hit_precision": Metric("Hit precision", "higher", "share", (), NOISE),
    "hit_coverage": Metric("Hit coverage", "higher", "share", (), NOISE),
    "hit_coverage_above_chance": Metric("Hit coverage above chance", "higher", "share", (), NOISE, headline=True),
    "perfect_alignment": Metric("Every hit found", "higher", "share", (), NOISE),
    "timing_error_ms": Metric("Timing error", "lower", "ms", (), NOISE, headline=True),
    "timing_offset_ms": Metric("Timing offset", 0.0, "ms"),
    "timing_drift_ms_per_s": Metric("Timing drift", 0.0, "ms/s"),
    "clap": Metric("CLAP score", "higher", "", (), NOISE, "clap"),
    **{
        f"{name}_{tested}": Metric(f"{title} in {tested.replace('_', ' ')}", "higher", "", (), chance, "clap")
        for name, title, chance in (("confidence", "Confidence", NOISE), ("net_confidence", "Net confidence", ()))
        for tested in flatsounds.METRICS
    },
}

# From listeners' ratings, and only where there are some.
LISTENERS = {
    "s_mos": Metric("S-MOS", "higher", "", ("R1", "R2"), ("other-class",), headline=True),
    "mos": Metric("Realism MOS", "higher", "", ("R1",), NOISE, headline=True),
    "elo": Metric("Elo", "higher", headline=True),
}

METRICS = {
    **PER_CLIP,
    **PHYSICS,
    **PER_SET,
    **LISTENERS,
    "strength_alignment_rho": Metric("Alignment against strength", "lower", "", ("R6",), (), "embedder"),
    "strength_diversity_rho": Metric("Diversity against strength", "higher", "", ("R6",), (), "embedder"),
    "strength_text_rho": Metric("Text similarity against strength", "higher", "", ("R6",), (), "text_embedder"),
    "failure_rate": Metric("Failed clips", "lower", "share", ("R8",)),
    "worst_class_alignment": Metric("Alignment in the worst class", "higher", "", ("R8",), (), "embedder"),
    "alignment_spread": Metric("Range of alignment over conditions", None, "", ("R8",), (), "embedder"),
    "variants_per_hour": Metric("Variants an hour", "higher", "1/h", ("R9",)),
}
