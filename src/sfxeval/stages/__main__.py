"""Runs one job of a saved plan: `python -m sfxeval.stages PLAN.json JOB`, where JOB is the job's path."""

import importlib
import sys
from pathlib import Path

from sfxeval.errors import InputError
from sfxeval.study.jobs import Plan


def main(plan_path: str, job_path: str) -> None:
    try:
        root, job = Plan.load_job(Path(plan_path), job_path)
        importlib.import_module(f"sfxeval.stages.{job.rule}").run(root, root / job.path, **job.arguments)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
