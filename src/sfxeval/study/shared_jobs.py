"""The jobs that both tracks plan in the same way: downloads, fine-tunes and generation shards."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from sfxeval.embedders.catalog import entry
from sfxeval.files import stamp
from sfxeval.generators.declaration import source_file
from sfxeval.study.jobs import Job, Plan
from sfxeval.study.models import Model
from sfxeval.study.sections import EmbedderConfig

SHARD_S = 3_600  # long enough to make loading a model cheap, short enough to be scheduled soon
MAX_CLIPS_PER_SHARD = 1_000  # bounds the memory of the jobs that embed and measure a shard

T = TypeVar("T")


def shard(items: Sequence[T], count: int | None, *, clips_each: int, seconds_per_clip: float = 0) -> list[Sequence[T]]:
    """Cut items into `count` runs of about equal length; by default, into as few as the limits above allow."""
    clips = len(items) * clips_each
    count = count or math.ceil(max(clips * seconds_per_clip / SHARD_S, clips / MAX_CLIPS_PER_SHARD))
    count = min(count, len(items))
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]


def embedder_arguments(plan: Plan, config: EmbedderConfig, folder: Path) -> dict[str, Any]:
    """What `stages.embed.load_embedder` takes, to put among a job's arguments. Adds the download that it needs."""
    found = entry(config.kind)
    arguments = {**config.model_dump(), "revision": found.revision, "stamp": config.weights and stamp(config.weights)}
    if found.download and not config.weights:
        source = {key: value for key, value in asdict(found.download).items() if value}
        watch = found.download.sha256 or found.download.revision  # a new mirror or licence text reruns nothing
        arguments["download"] = plan.add("download", [config.kind], {}, context={"source": source}, watch=watch)
    if ":" in config.kind:
        code = source_file(config.kind.partition(":")[0], [folder], None)
        arguments |= {"search": folder, "revision": code and stamp(code)}
    return arguments


def add_finetune(plan: Plan, model: Model, manifest: Job, *, seed: int) -> Job | None:
    """Models that differ only in sampler settings share one job."""
    if model.finetune_settings is None:
        return None
    return plan.add(
        "finetune",
        [model.kind],
        {
            "manifest": manifest,
            "identity": model.identity(model.finetune_settings, model.declared.finetune_settings),
            "seed": seed,
        },
        context={"model": model.launch, "settings": model.model_settings | model.finetune_settings},
        watch=model.stamps,
        **_about(model),
    )


def add_generate(
    plan: Plan,
    model: Model,
    *,
    task: str,
    index: int,
    requests: list[Job],
    sources: Sequence[str],
    finetune: Job | None,
    clips: int,
) -> Job:
    """One shard: every item of `requests` whose `id` is among `sources`."""
    return plan.add(
        "generate",
        [model.name, f"{task}-{index:03d}"],
        {
            "requests": requests,
            "sources": sources,
            "finetune": finetune,
            "identity": model.identity(model.sampler_settings, model.declared.sampler_settings),
        },
        context={
            "model": model.launch,
            "settings": model.model_settings | model.sampler_settings,
            "notes": model.declared.notes,
        },
        watch=model.stamps,
        clips=clips,
        minutes=clips * model.declared.seconds_per_clip / 60,
        **_about(model),
    )


def _about(model: Model) -> dict[str, Any]:
    return {"model": model.name, "gpu": model.gpu, "resources": model.config.cluster.model_dump(exclude_none=True)}
