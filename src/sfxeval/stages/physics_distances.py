"""FAD and KAD between a model's sounds and the recorded ones, over the videos that have a recording."""

from pathlib import Path
from typing import Any

from sfxeval.datasets.flatsounds import Metadata
from sfxeval.metrics.sets import ClipRows, set_metrics
from sfxeval.physics.records import Analysis
from sfxeval.stages import embeddings
from sfxeval.stages.physics_embed import sound_key
from sfxeval.stages.physics_takes import Key


def distances(
    metadata: Metadata,
    groups: dict[str, int],
    recorded: list[Path],
    generated: list[Path],
    *,
    mode: str | None,
    heard: dict[Key, Analysis],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each distance as plain data, and the embedder. `groups` gives each case the unit that it is resampled in."""
    first = {(uses[0][0].name, uses[0][1]): stem for stem, uses in metadata.uses().items()}
    units = {stem: str(groups[case]) for (case, _), stem in first.items()}
    real_keys = {sound_key(None, stem, 0): stem for stem in units}
    real, about = embeddings.load(recorded, real_keys)
    stems = {real_keys[key] for key in real}
    made_keys = {
        sound_key(mode, stem, seed): stem
        for (its_mode, case, side, seed), analysis in sorted(heard.items())
        if its_mode == mode and analysis.ok and (stem := first.get((case, side), "")) in stems
    }
    made, _ = embeddings.load(generated, made_keys)
    real_rows, made_rows = (
        [ClipRows(found[key].rows, None, units[stem], stem) for key, stem in keys.items() if key in found]
        for keys, found in ((real_keys, real), (made_keys, made))
    )
    estimates = set_metrics(real_rows, made_rows)
    covered = sorted({clip.source for clip in made_rows})
    return {
        metric: vars(one := estimates[metric, None]) | {"replicates": one.replicates.tolist(), "videos": covered}
        for metric in ("fad", "kad")
    }, about
