"""What users stored with a release opens in every later one.

Each archive holds two small finished studies as that format's release wrote them: plans, scores, a fine-tune, clips
with their records, and the answers of simulated raters. Never rewrite one; a new format adds its own.
"""

import zipfile
from pathlib import Path

import pytest
from studies import number, read_rows, run_in_process, sfxeval

from sfxeval.files import FORMAT_VERSION, stamp


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def home(request, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name(f"format-{request.param}.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def numbers(output):
    keys = ("task", "model", "condition", "group", "metric")
    return {tuple(row[key] for key in keys): row["value"] for row in read_rows(output)}


@pytest.mark.parametrize(("study", "output"), [("variation.yaml", "results"), ("physics.yaml", "audit")])
def test_stored_scores_and_ratings_give_their_tables_again(home, study, output):
    before = numbers(home / output)
    (home / output / "tables/summary.parquet").unlink()
    sfxeval("tables", study, cwd=home)
    after = numbers(home / output)
    assert len(before) > 50 and {key: after[key] for key in before} == pytest.approx(before)


def test_a_stored_fine_tune_and_its_clips_are_found_again(home):
    stores = [home / "results" / name / "Quieter" for name in ("finetunes", "audio")]
    before = list(map(stamp, stores))
    assert {"finetune", "generate"} <= {job.rule for job in run_in_process(home / "variation.yaml")}
    assert list(map(stamp, stores)) == before
    assert number(home / "results", "quieter", "alignment")["n"] == 6
    assert number(home / "results", "quieter", "s_mos")["value"] == 3  # three raters gave 2, 3 and 4
