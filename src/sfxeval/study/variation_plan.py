"""The jobs of the variation track, from the config and the data set's listing. Opens no sound file."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sfxeval.datasets import esc, folder, synthetic
from sfxeval.datasets.listing import Clip, Listing
from sfxeval.datasets.variants import match_variants
from sfxeval.embedders.catalog import entry
from sfxeval.errors import InputError, suggest
from sfxeval.files import digest, seed_from, stamp
from sfxeval.study.config import Study
from sfxeval.study.jobs import Job, Plan
from sfxeval.study.models import Model, resolve_all
from sfxeval.study.shared_jobs import MAX_CLIPS_PER_SHARD, add_finetune, add_generate, embedder_arguments, shard
from sfxeval.study.variation_config import CONTROLS, SHARED_TASK, AnyTask, Edit, Inpaint, Morph, Variation, Vary

MAX_CLIPS = 200_000
MAX_TASK_CLIPS = 400_000  # of one model, which one job scores


@dataclass(frozen=True)
class _Task:
    name: str
    ids: list[str]  # of its references, class by class
    numbers: list[int]  # of each reference's variants
    clips_each: int  # for one reference and model
    requests: Job


def plan_variation(plan: Plan, study: Study, *, numbers: list[int] | None = None) -> list[Job]:
    """Add the track's jobs, and return those that the tables read. `numbers` stand in for 0, 1, ... `variants` - 1."""
    config = study.variation
    if config is None:
        return []
    listing, manifest = _add_split(plan, study, config)
    models = resolve_all("variation", config.models, study.folder)
    tasks: dict[str, AnyTask] = dict(sorted(({SHARED_TASK: Vary()} | config.tasks).items()))
    entrants = _entrants(config, models, tasks)
    references = sorted((clip for clip in listing.clips if clip.split == "test"), key=lambda c: (c.label or "", c.id))
    tuned = [name for name, model in models.items() if model and model.finetune_settings is not None]
    if tuned and all(clip.split != "train" for clip in listing.clips):
        raise InputError(f"variation.models.{tuned[0]}: the data set has no clip to train on; set `finetune: false`")
    _check_classes(config.seen_classes, references, "variation.seen_classes")

    scores = []
    for name, names in entrants.items():
        count = tasks[name].variants or config.variants
        task = _add_prepare(plan, study, config, name, tasks[name], manifest, references, numbers or list(range(count)))
        scorer = _Scorer(plan, study, config, task)
        scores.append(scorer.add_controls())
        for model_name in names:
            count_of_shards = config.models[model_name].shards or config.shards
            if model := models[model_name]:
                records = _add_generation(plan, model, task, count_of_shards, manifest, study.seed)
            else:
                path = config.models[model_name].path
                assert path
                records = _add_collection(plan, model_name, path, task, count_of_shards, references)
            scores.append(scorer.add_model(model_name, records))
    return scores


def _entrants(config: Variation, models: dict[str, Model | None], tasks: dict[str, AnyTask]) -> dict[str, list[str]]:
    """Task -> the models that enter it."""
    entrants: dict[str, list[str]] = defaultdict(list)
    for name, model in models.items():
        can = model.declared.capabilities if model else ("vary",)
        wanted = config.models[name].tasks or [task for task in tasks if tasks[task].kind in can]
        where, able = f"variation.models.{name}", f"{config.models[name].kind} can only {', '.join(can)}"
        if not wanted:
            raise InputError(f"{where}: enters no task, since {able}; add such a task under `tasks:`")
        for task in dict.fromkeys(wanted):
            if task not in tasks:
                raise InputError(f'{where}.tasks: unknown task "{task}"; {suggest(task, tasks)}')
            if tasks[task].kind not in can:
                raise InputError(f"{where}.tasks: {task} needs a model that can {tasks[task].kind}, and {able}")
            entrants[task].append(name)
    if empty := [name for name in config.tasks if name not in entrants]:
        raise InputError(
            f"variation.tasks.{empty[0]}: no model enters it; it needs one that can {tasks[empty[0]].kind}"
        )
    return {task: entrants[task] for task in tasks if task in entrants}


def _add_split(plan: Plan, study: Study, config: Variation) -> tuple[Listing, Job]:
    dataset, render, stamps = config.dataset, None, None
    if dataset.kind == "synthetic":
        render = {"seed": study.seed, "revision": synthetic.REVISION}
        listing = synthetic.list_clips(
            study.output, seed=study.seed, clips_per_class=dataset.clips_per_class, classes=dataset.classes
        )
        home = f"data/synthetic-{digest(render)}"  # from the output folder, which may then be moved
        listing = replace(listing, clips=[replace(clip, path=f"{home}/{clip.id}.wav") for clip in listing.clips])
    else:
        path = dataset.path or esc.downloaded_path()
        for inside in (study.output, *(model.path for model in config.models.values())):
            if inside and inside.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{inside} lies in the data set {path}, so its audio would count as real; move it out")
        if dataset.kind == "esc":
            listing = esc.list_clips(path)
        else:
            listing = folder.list_clips(
                path,
                labels=dataset.labels,
                seed=study.seed,
                test_share=dataset.test_share,
                validation_share=min(dataset.validation_share, 1 - dataset.test_share),
            )
        if len(listing.clips) > MAX_CLIPS:
            raise InputError(f"{path} has {len(listing.clips):,} sound files; the limit is {MAX_CLIPS:,}")
        stamps = [stamp(Path(clip.path)) for clip in listing.clips]
    arguments = {"clips": [vars(clip) for clip in listing.clips], "notices": listing.notices, "render": render}
    return listing, plan.add("split", [dataset.kind], arguments, watch=stamps)


def _check_classes(classes: Iterable[str], references: list[Clip], where: str) -> None:
    labels = {clip.label for clip in references if clip.label}
    if unknown := [name for name in classes if name not in labels]:
        raise InputError(f'{where}: no reference has the class "{unknown[0]}"; {suggest(unknown[0], labels)}')


def _add_prepare(
    plan: Plan,
    study: Study,
    config: Variation,
    name: str,
    task: AnyTask,
    manifest: Job,
    references: list[Clip],
    numbers: list[int],
) -> _Task:
    targets = task.targets if isinstance(task, Morph) else {}
    _check_classes([*(task.classes or []), *targets], references, f"variation.tasks.{name}")
    for only in filter(None, (task.classes, targets)):
        references = [clip for clip in references if clip.label in only]
    if not references:
        raise InputError(f"variation.tasks.{name}: none of its classes has a target")
    if task.references_per_class:
        taken: Counter[str | None] = Counter()
        chosen = set()
        for clip in sorted(references, key=lambda clip: seed_from(study.seed, clip.id)):
            taken[clip.label] += 1
            if taken[clip.label] <= task.references_per_class:
                chosen.add(clip.id)
        references = [clip for clip in references if clip.id in chosen]

    ids, conditions = [clip.id for clip in references], _conditions(task)
    if (clips := len(ids) * len(numbers) * len(conditions)) > MAX_TASK_CLIPS:
        raise InputError(
            f"the task {name} has {clips:,} clips for each model, from {len(ids):,} references; "
            f"the limit is {MAX_TASK_CLIPS:,}. Take fewer references or `variants`"
        )
    arguments = {
        "manifest": manifest,
        "action": task.kind,
        "ids": ids,
        "conditions": conditions,
        "targets": targets,
        "numbers": numbers,
        "seed": study.seed,
        # Masks stay inside the part that is scored. Other tasks do not depend on it, so changing it generates nothing.
        "mask_within_s": config.scored_s if isinstance(task, Inpaint) else None,
    }
    return _Task(name, ids, numbers, len(numbers) * len(conditions), plan.add("prepare", [name], arguments))


def _conditions(task: AnyTask) -> list[dict[str, Any]]:
    match task:
        case Morph():
            return [{"name": f"{strength:g}", "strength": strength} for strength in sorted(set(task.strengths))]
        case Inpaint():
            return [{"name": f"{mask[0]:g}-{mask[1]:g} s", "mask_s": mask} for mask in sorted(set(task.masks_s))]
        case Edit():
            return [
                {"name": word, "instruction": word, "region_s": task.region_s}
                for word in sorted(set(task.instructions))
            ]
    return [{"name": None}]


def _add_generation(plan: Plan, model: Model, task: _Task, count: int | None, manifest: Job, seed: int) -> list[Job]:
    finetune = add_finetune(plan, model, manifest, seed=seed)
    shards = shard(task.ids, count, clips_each=task.clips_each, seconds_per_clip=model.declared.seconds_per_clip)
    return [
        add_generate(
            plan,
            model,
            task=task.name,
            index=index,
            requests=[task.requests],
            sources=ids,
            finetune=finetune,
            clips=len(ids) * task.clips_each,
        )
        for index, ids in enumerate(shards)
    ]


def _add_collection(
    plan: Plan, name: str, path: Path, task: _Task, count: int | None, references: list[Clip]
) -> list[Job]:
    found, notices = match_variants(path, references)
    if not any(number in task.numbers for files in found.values() for number in files):
        example = f"{Path(references[0].path).stem}_seed{task.numbers[0]}.wav"
        raise InputError(f"{path} has no variant of any reference; name them like {example}")
    if beyond := [file for files in found.values() for number, file in files.items() if number not in task.numbers]:
        expected = f"{task.numbers[0]} to {task.numbers[-1]}"
        notices = [
            *notices,
            f"{len(beyond)} files are ignored, as variants are numbered {expected}; one is {beyond[0]}",
        ]
    records = []
    for index, ids in enumerate(shard(task.ids, count, clips_each=task.clips_each)):
        files = [[found.get(id_, {}).get(number) for number in task.numbers] for id_ in ids]
        records.append(
            plan.add(
                "collect",
                [name, f"{task.name}-{index:03d}"],
                {
                    "requests": [task.requests],
                    "sources": ids,
                    "files": files,
                    "folder": path,
                    "notices": [] if index else notices,
                },
                watch=[stamp(Path(file)) for paths in files for file in paths if file],
                model=name,
            )
        )
    return records


class _Scorer:
    """Adds the jobs that embed, measure and score the entrants of one task."""

    def __init__(self, plan: Plan, study: Study, config: Variation, task: _Task) -> None:
        self.plan, self.config, self.task = plan, config, task
        self.common = {"requests": task.requests, "crop_s": config.scored_s}
        self.embedders = {
            role: embedder_arguments(plan, getattr(config, role), study.folder) for role in ("embedder", "fad_embedder")
        }
        # The references are embedded with the controls' sounds, once for all models.
        parts = math.ceil(len(task.ids) * task.clips_each * 2 / MAX_CLIPS_PER_SHARD)
        self.real = self._embed("controls", [{"part": [index, parts]} for index in range(parts)])

    def add_controls(self) -> Job:
        shards = shard(self.task.ids, None, clips_each=self.task.clips_each * (len(CONTROLS) - 2))
        return self._score(None, [{"sources": ids} for ids in shards], self.real)

    def add_model(self, name: str, records: Sequence[Job]) -> Job:
        shards = [{"record": record, "sources": record.arguments["sources"]} for record in records]
        own = self._embed(name, shards, model=name)
        return self._score(name, shards, {role: own[role] + self.real[role] for role in own})

    def _embed(self, name: str, shards: list[dict[str, Any]], model: str | None = None) -> dict[str, list[Job]]:
        """Where both roles have the same embedder, they get the same jobs."""
        return {
            role: [
                self.plan.add(
                    "embed",
                    [name, f"{self.task.name}-{index:03d}-{embedder['kind']}"],
                    {**self.common, **sounds, "embedder": embedder},
                    model=model,
                    gpu=entry(embedder["kind"]).gpu,
                )
                for index, sounds in enumerate(shards)
            ]
            for role, embedder in self.embedders.items()
        }

    def _score(self, model: str | None, shards: list[dict[str, Any]], embeddings: dict[str, list[Job]]) -> Job:
        name, task = model or "controls", self.task.name
        measures = [
            self.plan.add("measure", [name, f"{task}-{index:03d}"], self.common | sounds, model=model)
            for index, sounds in enumerate(shards)
        ]
        arguments = {
            **self.common,
            "task": task,
            "model": model,
            "measures": measures,
            "embeddings": embeddings,
            "extra_metrics": sorted(set(self.config.extra_metrics)),
            "seen_classes": sorted(self.config.seen_classes) if task == SHARED_TASK else [],
        }
        return self.plan.add("score", [name, task], arguments, model=model)
