"""The semantic gate of one shard: how well each sound fits its own side's caption, from 0 to 1."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from sfxeval.audio import Audio
from sfxeval.errors import BadClip, InputError
from sfxeval.files import write_record
from sfxeval.physics.loading import load
from sfxeval.stages.embeddings import load_embedder
from sfxeval.stages.physics_takes import read_takes

MIN_S, MAX_S = 0.1, 10


def run(root: Path, target: Path, *, cues: str, record: str, mode: str | None, embedder: dict[str, Any]) -> None:
    takes = [take for take in read_takes(root, cues, record, mode)[0] if take.clip["status"] == "ok"]
    network, about = load_embedder(root, embedder)
    if not hasattr(network, "embed_text"):
        raise InputError(f"{embedder['kind']} cannot stand in for CLAP, since it has no embed_text")

    scores, rate_hz = [], network.sample_rate_hz
    # A batch is the seeds of one side of one case, so that sharding cannot change the last digits of a result.
    for _, seeds in groupby(sorted(takes, key=lambda take: take.key), key=lambda take: take.key[:3]):
        sounds = {}
        for take in seeds:
            with suppress(BadClip):  # its analysis gives it its row
                samples = load(root / take.clip["path"], duration_s=min(take.case.duration_s, MAX_S), rate_hz=rate_hz)
                if len(samples) >= MIN_S * rate_hz:
                    sounds[take.key] = Audio(samples, rate_hz)
        if sounds:
            (caption,) = network.embed_text([take.caption])
            for key, embedding in zip(sounds, network.embed(list(sounds.values())), strict=True):
                cosine = embedding.vector @ caption / (np.linalg.norm(embedding.vector) * np.linalg.norm(caption))
                scores.append((key, float(np.clip(np.nan_to_num((cosine + 1) / 2), 0, 1))))
    write_record(target, {"scores": scores, "embedder": about})
