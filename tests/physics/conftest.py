from importlib import import_module

import pytest


@pytest.fixture
def physics(monkeypatch):
    """`sfxeval physics` as a function whose jobs run in this process, less the report."""
    from sfxeval.cli.physics import physics

    def run_stages(plan, jobs):
        for job in plan.pending():
            if job.rule != "report":
                import_module(f"sfxeval.stages.{job.rule}").run(plan.root, plan.root / job.path, **job.arguments)

    monkeypatch.setattr("sfxeval.stages.launch.run_here", run_stages)
    return physics
