"""Embed one shard with one embedder: a model's variants, or a part of the references and the controls' sounds."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from sfxeval.audio import Audio
from sfxeval.embedders import Embedder, Embedding
from sfxeval.errors import BadClip, InputError
from sfxeval.stages import embeddings, task_parts
from sfxeval.stages.generate import read_shard
from sfxeval.stages.trials import Sound, model_trials

BATCH_CLIPS = 16
BATCH_SAMPLES = 1 << 23


def run(
    root: Path,
    target: Path,
    *,
    requests: str,
    crop_s: float | None,
    embedder: dict[str, Any],
    record: str | None = None,
    sources: list[str] | None = None,
    part: list[int] | None = None,
) -> None:
    if record and sources:
        task = task_parts.for_sources(root / requests, sources)
        # A batch never mixes references, so that sharding cannot change the last digits of a result.
        trials = model_trials(task, read_shard(root, record), sources)
        groups = [[variant.sound for variant in trial.variants if variant.sound] for trial in trials]
    else:
        assert part
        groups = [task_parts.real_sounds(root / requests, *part)]
    network, about = embeddings.load_embedder(root, embedder)

    def load(sound: Sound) -> Audio:
        return sound.scored(sound.load(root, crop_s), network.sample_rate_hz, crop_s)

    found: dict[str, Embedding] = {}
    total = sum(map(len, groups))
    for number, batch in enumerate(_batches(groups, load), 1):
        found |= _embed(network, batch)
        if number % 10 == 0:
            print(f"{len(found)}/{total} clips embedded")
    if part and part[0] == 0 and hasattr(network, "embed_text"):
        about["texts"] = _embed_targets(network, task_parts.targets(root / requests))
    embeddings.save(target, found, about)


def _batches(groups: list[list[Sound]], load: Callable[[Sound], Audio]) -> Iterator[dict[str, Audio]]:
    """The usable sounds by key. Threads decode the next ones while the embedder works."""
    threads = int(os.environ.get("OMP_NUM_THREADS", 1))
    with ThreadPoolExecutor(threads) as pool:
        jobs = (pool.submit(load, sound) for group in groups for sound in group)
        ahead: deque[Future[Audio]] = deque(itertools.islice(jobs, 4 * threads))
        for group in groups:
            batch: dict[str, Audio] = {}
            for sound in group:
                ahead.extend(itertools.islice(jobs, 1))
                try:
                    batch[sound.key] = ahead.popleft().result()
                except BadClip as error:  # `measure` gives it its row
                    print(f"warning: {error}")
                if len(batch) == BATCH_CLIPS or sum(len(clip.samples) for clip in batch.values()) > BATCH_SAMPLES:
                    yield batch
                    batch = {}
            if batch:
                yield batch


def _embed(network: Embedder, batch: dict[str, Audio]) -> dict[str, Embedding]:
    """Clips that give no finite embedding are left out, and so become rows with the status `not_embedded`."""
    results = list(network.embed(list(batch.values())))
    if len(results) != len(batch) or not all(isinstance(one, Embedding) for one in results):
        raise InputError(f"{type(network).__name__}.embed must return one Embedding for each clip")
    return {
        key: one
        for key, one in zip(batch, results, strict=True)
        if np.isfinite(one.rows).all() and np.isfinite(one.vector).all() and np.any(one.vector)
    }


def _embed_targets(network: Any, texts: list[str]) -> dict[str, list[float]]:
    return dict(zip(texts, network.embed_text(texts).tolist(), strict=True)) if texts else {}
