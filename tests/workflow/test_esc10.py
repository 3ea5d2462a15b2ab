"""The controls and baselines on 400 real recordings."""

import pytest
from studies import number, run_in_process, write_study


def test_controls_and_baselines_stand_where_they_should(shared, tmp_path):
    dataset = {"kind": "esc", "path": str(shared / "data/esc10")}
    run_in_process(write_study(tmp_path / "s.yaml", {"jitter": "jitter"}, dataset=dataset, variants=4))

    def value(model, metric, column="value"):
        return number(tmp_path / "results", model, metric)[column]

    assert (value("copy", "alignment"), value("copy", "diversity"), value("copy", "alignment", "n")) == (1, 0, 320)
    alignments = [value(model, "alignment") for model in ("copy", "jitter", "same-class", "other-class")]
    assert alignments == sorted(alignments, reverse=True)
    assert value("jitter", "alignment", "at_chance") is value("jitter", "onset_skill", "at_chance") is False
    assert value("noise", "fad", "at_chance") and not value("other-class", "fad", "at_chance")
    assert value("jitter", "near_duplicate_rate") < 0.05 < value("copy", "near_duplicate_rate") == 1

    # The protocol's own figures come from one draw for each reference, so they carry about twice our sampling error.
    published = {"other-class": (1.05, 0.008, 61, 0.03, 0.01), "noise": (0.97, 0.027, 43, 0.08, 0.01)}
    for control, figures in published.items():
        metrics = ("fwhm_ratio", "pre_onset_delta", "onset_error_ms", "envelope_correlation", "onset_skill")
        for metric, figure in zip(metrics, figures, strict=True):
            half = value(control, metric, "ci_high") - value(control, metric)
            assert value(control, metric) == pytest.approx(figure, abs=2 * half), (control, metric)
