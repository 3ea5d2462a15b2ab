"""Embed one shard for the distances to the recorded sound. Each clip counts once, under its first case."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from sfxeval import audio
from sfxeval.embedders import Embedding
from sfxeval.errors import BadClip
from sfxeval.files import digest
from sfxeval.stages import embeddings
from sfxeval.stages.physics_takes import read_takes


def run(root: Path, target: Path, *, cues: str, record: str, mode: str | None, embedder: dict[str, Any]) -> None:
    network, about = embeddings.load_embedder(root, embedder)
    found: dict[str, Embedding] = {}
    for _, takes in groupby(read_takes(root, cues, record, mode)[0], key=lambda take: take.clip["id"]):
        sounds: dict[str, audio.Audio] = {}
        for take in takes:
            key = sound_key(take.key[0], take.case.sides[take.key[2]].stem, take.key[3])
            if take.clip["status"] == "ok" and key not in sounds.keys() | found.keys():
                with suppress(BadClip):  # its analysis gives it its row
                    sound = audio.read(root / take.clip["path"], max_s=take.case.duration_s, allow_cut_off=True)
                    sounds[key] = sound.resample(network.sample_rate_hz)
        embedded = zip(sounds, network.embed(list(sounds.values())) if sounds else [], strict=True)
        found |= {key: one for key, one in embedded if np.isfinite(one.rows).all()}
    embeddings.save(target, found, about)


def sound_key(mode: str | None, stem: str, seed: int) -> str:
    return digest(mode, stem, seed)
