"""Jobs as plain data: what Snakemake schedules, and what a stage is called with."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sfxeval.files import digest, read_record
from sfxeval.index import Index

SUMMARY_TEXT = "tables/summary.txt"
REPORT_PAGE = "report/index.html"


class Rule(NamedTuple):
    folder: str
    suffix: str
    revision: int  # raise it when the same arguments give other output

    @property
    def pattern(self) -> str:
        return f"{self.folder}/{{name}}-{{digest}}{self.suffix}"


# Each has a rule in rules/ and a module in sfxeval.stages of the same name.
RULES = {
    "download": Rule("downloads", ".json", 1),
    "split": Rule("manifests", ".json", 1),
    "prepare": Rule("requests", ".json", 1),
    "finetune": Rule("finetunes/records", ".json", 1),
    "generate": Rule("audio/shards", ".json", 1),  # beside the clips, so that deleting those deletes their records
    "collect": Rule("collected", ".json", 1),
    "embed": Rule("embeddings", ".npz", 1),
    "measure": Rule("measures", ".json", 2),
    "score": Rule("scores", ".parquet", 1),
    "physics_render": Rule("data/strikes", ".json", 1),
    "physics_cues": Rule("cues", ".json", 1),
    "physics_videos": Rule("videos/requests", ".json", 1),  # covers `video.prepare` too
    "physics_recordings": Rule("videos/recordings", ".json", 1),
    "physics_training": Rule("videos/training", ".json", 1),
    "physics_analyse": Rule("analyses", ".json", 2),
    "physics_gate": Rule("gates", ".json", 1),
    "physics_embed": Rule("physics-embeddings", ".npz", 1),
    "physics_score": Rule("physics-scores", ".parquet", 1),
    "tables": Rule("tables/.current", ".json", 1),
    "report": Rule("report/.current", ".json", 1),
}


@dataclass(frozen=True)
class Job:
    rule: str
    name: str
    digest: str
    arguments: dict[str, Any]  # of its stage; other jobs appear as their `path`
    inputs: list[str]
    fixed_outputs: list[str] = field(default_factory=list)  # what it writes for users, under names without a digest
    model: str | None = None
    gpu: bool = False
    clips: int = 0  # that it generates
    minutes: float = 0  # a rough estimate of the work, where there is one
    resources: dict[str, Any] = field(default_factory=dict)  # its model's `cluster:` settings

    @property
    def path(self) -> str:
        """Its own output, from the study's output folder."""
        return RULES[self.rule].pattern.format(name=self.name, digest=self.digest)

    @property
    def log(self) -> str:
        return f"logs/{self.rule}/{self.name}-{self.digest}.log"


_JOBS = Index(lambda plan: ((Job(**job).path, job) for job in plan["jobs"]))


@dataclass
class Plan:
    """Every job of a study, by its path; each comes after its inputs."""

    root: Path
    identity: str = ""  # of the study's config
    cluster: dict[str, Any] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    study_file: str = ""  # from the output folder; empty for a command that has no study

    def add(
        self,
        rule: str,
        name: Iterable[Any],
        arguments: dict[str, Any],
        *,
        context: dict[str, Any] | None = None,
        watch: Any = None,
        **about: Any,
    ) -> Job:
        """Add a job, unless an equal one is there.

        Any `Job` within `arguments` becomes an input, and reaches the stage as its path. The digest covers `arguments`
        and `watch` (the stamps of files that the job reads), but not `context`: more arguments, which change nothing.
        """
        inputs: dict[str, None] = {}

        def plain(value: Any) -> str:
            if isinstance(value, Job):
                inputs[value.path] = None
                return value.path
            return os.fspath(value)

        arguments = json.loads(json.dumps(arguments, default=plain, sort_keys=True))
        job_digest = digest(rule, RULES[rule].revision, arguments, watch)
        arguments |= json.loads(json.dumps(context or {}, default=plain))
        job = Job(rule, "/".join(map(slug, name)), job_digest, arguments, list(inputs), **about)
        return self.jobs.setdefault(job.path, job)

    def of(self, rule: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.rule == rule]

    def is_done(self, job: Job) -> bool:
        return all((self.root / path).exists() for path in (job.path, *job.fixed_outputs))

    def pending(self) -> list[Job]:
        """The jobs that the tables and the report still need, in order. A finished job's inputs may be gone."""
        needed = {job.path for job in self.jobs.values() if job.fixed_outputs} | set(list(self.jobs)[-1:])
        for job in reversed(self.jobs.values()):
            if job.path in needed and not self.is_done(job):
                needed.update(job.inputs)
        return [job for job in self.jobs.values() if job.path in needed and not self.is_done(job)]

    def save(self) -> Path:
        """Jobs read this copy, so that a study or data set edited during a run cannot change them."""
        jobs = [vars(job) for job in self.jobs.values()]
        record = {"identity": self.identity, "study_file": self.study_file, "cluster": self.cluster, "jobs": jobs}
        path = self.root / "plans" / f"{time.time_ns()}-{self.identity}.json"  # a copy would lose a file's own date
        _JOBS.write(path, record)
        return path

    @classmethod
    def load(cls, path: Path) -> "Plan":
        record = read_record(path)
        jobs = [Job(**job) for job in record.pop("jobs")]
        return cls(path.parents[1], jobs={job.path: job for job in jobs}, **record)

    @staticmethod
    def load_job(path: Path, job_path: str) -> tuple[Path, Job]:
        """A saved plan's output folder and one of its jobs, without reading the others."""
        return path.parents[1], Job(**_JOBS.read(path, [job_path])[0])

    @classmethod
    def last_run(cls, root: Path, identity: str, study_file: str) -> "Plan | None":
        """The plan of the latest run of this config: from this file, or else from one that has since been renamed."""
        own = (plan for plan in cls.saved(root, identity) if plan.study_file == study_file)
        renamed = (plan for plan in cls.saved(root, identity) if not (root / plan.study_file).is_file())
        return next(own, None) or next(renamed, None)

    @classmethod
    def saved(cls, root: Path, identity: str = "*") -> Iterator["Plan"]:
        """The plans that have been run in an output folder, the latest first."""
        return map(cls.load, sorted((root / "plans").glob(f"[0-9]*-{identity}.json"), reverse=True))


def slug(text: Any) -> str:
    """Users' text as one safe part of a path. A digest beside it keeps two such parts apart."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", str(text)).strip(".-")[:60] or "_"
