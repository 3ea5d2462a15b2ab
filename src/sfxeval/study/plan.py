"""From a study to its jobs."""

import sys

from sfxeval import __version__, rating_store
from sfxeval.datasets import esc
from sfxeval.errors import InputError
from sfxeval.files import sha256
from sfxeval.study.config import Study
from sfxeval.study.jobs import REPORT_PAGE, SUMMARY_TEXT, Job, Plan
from sfxeval.study.physics_plan import physics_outputs, plan_physics
from sfxeval.study.sections import EmbedderConfig, ModelConfig
from sfxeval.study.variation_plan import plan_variation


def make_plan(study: Study, *, numbers: list[int] | None = None, alone: bool = False) -> Plan:
    """Every job of the study. Lists folders and looks at dates, but opens no sound file and imports no model."""
    plan = Plan(study.output, study.identity, study.cluster.model_dump(), study_file=study.file)
    physics = plan_physics(plan, study, alone=alone)
    scores = plan_variation(plan, study, numbers=numbers) + physics
    names = ["summary", "comparisons", *(["variation_clips"] if study.variation else [])]
    outputs = [SUMMARY_TEXT, *(f"tables/{name}.parquet" for name in names), *physics_outputs(physics)]
    _add_outputs(plan, study, scores, outputs)
    return plan


def latest_plan(study: Study) -> Plan:
    """The plan of this config's last run, with today's ratings and report settings.

    It names the scores even where the data has since gone. A config that has never run, such as one with a model taken
    out, is planned afresh.
    """
    plan = Plan.last_run(study.output, study.identity, study.file)
    if plan is None:
        return make_plan(study)
    (tables,) = plan.of("tables")
    plan.jobs = {path: job for path, job in plan.jobs.items() if job.rule not in ("tables", "report")}
    _add_outputs(plan, study, [plan.jobs[path] for path in tables.inputs], tables.fixed_outputs)
    return plan


def _add_outputs(plan: Plan, study: Study, scores: list[Job], outputs: list[str]) -> None:
    file = study.variation.ratings if study.variation else None
    if file and not file.is_file():
        raise InputError(f"variation.ratings: there is no file {file}")
    tables = plan.add(
        "tables",
        ["tables"],
        {"scores": scores, "config": study.typed},
        context={"ratings": {"folder": study.listening, "file": file}},
        watch=[__version__, rating_store.fingerprint(study.listening), file and sha256(file)],
        fixed_outputs=outputs,
    )
    settings = study.report.model_dump()
    plan.add("report", ["report"], {"tables": tables, "settings": settings}, fixed_outputs=[REPORT_PAGE])


def model_entries(study: Study) -> list[tuple[str, str, ModelConfig]]:
    """The track, name and config of every model."""
    tracks = {"variation": study.variation, "physics": study.physics}
    return [(track, *model) for track, config in tracks.items() if config for model in config.models.items()]


def embedders(study: Study) -> list[EmbedderConfig]:
    """Every embedder that the study uses, once."""
    used = [study.variation.embedder, study.variation.fad_embedder] if study.variation else []
    return list(dict.fromkeys(used + (study.physics.embedders if study.physics else [])))


def needs_data(study: Study) -> bool:
    dataset = study.variation.dataset if study.variation else None
    return dataset is not None and dataset.kind == "esc" and not dataset.path and not esc.downloaded_path().exists()


def fetch_data(study: Study) -> None:
    """Data comes before planning, which needs its listing."""
    if needs_data(study):
        print(f"Downloading ESC-50 (licence: CC BY-NC) to {esc.downloaded_path()}", file=sys.stderr)
        esc.download()
