"""Tables and reports from the stored scores of one study or many, with neither the audio nor the models at hand."""

import os
from pathlib import Path

from sfxeval.errors import InputError
from sfxeval.files import write_record
from sfxeval.stages.ratings import Collected, collect
from sfxeval.stages.report import replace_report
from sfxeval.stages.tables import write_tables
from sfxeval.study.config import Study, read_study
from sfxeval.study.jobs import REPORT_PAGE, SUMMARY_TEXT
from sfxeval.study.plan import latest_plan
from sfxeval.tables.join import join
from sfxeval.tables.schemas import Scores


def rebuild(paths: list[Path], *, allow_incomplete: bool, joined: Path) -> None:
    studies = {label: read_study(path) for label, path in _labelled(paths).items()}
    scores, lacking, heard = {}, [], Collected()
    for label, study in studies.items():
        scores[label], absent, own = _rebuild_one(label, study, allow_incomplete=allow_incomplete)
        heard |= own
        lacking += [f"{name} of {label}" for name in absent]
        _show(study.output)
    if len(studies) > 1:
        config = {label: study.typed for label, study in studies.items()}
        write_tables(joined, join(scores), config=config, heard=heard, lacking=lacking)
        replace_report(joined, next(iter(studies.values())).report, homes=[one.output for one in studies.values()])
        print(f"\nJoined: {', '.join(studies)}")
        _show(joined)


def _rebuild_one(label: str, study: Study, *, allow_incomplete: bool) -> tuple[list[Scores], list[str], Collected]:
    plan = latest_plan(study)
    (tables,) = plan.of("tables")
    jobs = [plan.jobs[path] for path in tables.inputs]
    done = [job for job in jobs if plan.is_done(job)]
    lacking = [f"{job.model or 'the controls'} ({job.name.rpartition('/')[2]})" for job in jobs if job not in done]
    if not done:
        raise InputError(f"{label} has no stored scores for its present settings in {plan.root}; run it first")
    if lacking and not allow_incomplete:
        raise InputError(
            f"{label} has no scores for {', '.join(lacking)}. Run the study, or add --allow-incomplete for the rest."
        )
    scores = [Scores.read(plan.root / job.path) for job in done]
    heard = collect(scores, **tables.arguments["ratings"], complete=not lacking)
    write_tables(plan.root, scores, config=study.typed, heard=heard, lacking=lacking)
    if not lacking:
        write_record(plan.root / tables.path, {})
    replace_report(plan.root, study.report)
    for report in plan.of("report"):
        if not lacking:
            write_record(plan.root / report.path, {})
    return scores, lacking, heard


def _labelled(paths: list[Path]) -> dict[str, Path]:
    """Each study by the part of its path that tells it from the others."""
    whole = [path.resolve() for path in paths]
    common = os.path.commonpath([path.parent for path in whole])
    return {str(resolved.relative_to(common)): path for resolved, path in zip(whole, paths, strict=True)}


def _show(root: Path) -> None:
    print((root / SUMMARY_TEXT).read_text(encoding="utf-8"), end="")
    print(f"\nReport: {root / REPORT_PAGE}")
