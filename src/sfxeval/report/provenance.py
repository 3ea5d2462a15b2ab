"""What was run, and with which settings, weights, seeds, versions and hardware."""

from typing import Any

import yaml

from sfxeval.report import wording
from sfxeval.report.results import Results
from sfxeval.report.sheets import Cell, Section, Sheet

_ROLES = {
    "embedder": "Alignment and diversity",
    "fad_embedder": "FAD and KAD",
    "text_embedder": "Similarity to text",
    "clap": "Semantic gate",
}


def _configs(results: Results) -> dict[str, dict[str, Any]]:
    """By study: joined tables have several."""
    config = results.provenance["config"]
    return {"": config} if {"variation", "physics"} & set(config) else config


def config_text(results: Results) -> str:
    return yaml.safe_dump(results.provenance["config"], sort_keys=False, allow_unicode=True, width=100)


def what_was_run(results: Results) -> dict[str, str]:
    """A line for each track."""
    lines = {}
    if results.of("variation"):
        first, clips = results.of("variation")[0], results.clips("variation")
        clips = clips.filter(clips["task"].to_numpy() == first.task)
        references, labels, variants = (
            len(clips[key].drop_null().unique()) for key in ("reference", "label", "variant")
        )
        kinds = {_kind((config.get("variation") or {}).get("dataset")) for config in _configs(results).values()}
        others = len({board.task for board in results.of("variation")}) - 1
        lines["Variation"] = ", ".join(
            [
                wording.count(len(results.models_of("variation")), "model"),
                wording.count(references, "synthetic reference" if kinds == {"synthetic"} else "reference")
                + (f" in {wording.count(labels, 'class')}" if labels else ""),
                f"{wording.count(variants, 'variant')} each",
                *[wording.count(others, "further task")] * bool(others),
            ]
        )
    if results.of("physics"):
        clips = results.clips("physics")
        cases = len(clips.group_by(["task", "case"]).aggregate([]))
        datasets = wording.listing(dict.fromkeys(board.task for board in results.of("physics")))
        lines["Physics"] = (
            f"{wording.count(len(results.models_of('physics')), 'model')}, {wording.count(cases, 'case')} "
            f"({datasets}), {wording.count(len(clips['seed'].unique()), 'seed')} each"
        )
    return lines


def _kind(dataset: Any) -> str:
    return dataset["kind"] if isinstance(dataset, dict) else dataset or "synthetic"


def provenance_sheets(results: Results) -> list[Sheet]:
    scorers = [
        (entrant["track"], role, found["name"], found.get("weights") or "none", found.get("precision") or "")
        for entrant in results.entrants
        for key, role in _ROLES.items()
        if (found := entrant["protocol"].get(key))
    ]
    software = [
        *((f"Seed of {label or 'the study'}", config.get("seed", 0)) for label, config in _configs(results).items()),
        *results.provenance["versions"].items(),
    ]
    return [
        _sheet("models", "Models", ("Model", "Kind", "Settings", "Weights (SHA-256)", "Hardware"), _models(results)),
        _sheet("scorers", "Scorers", ("Track", "For", "Embedder", "Weights (SHA-256)", "Precision"), scorers),
        _sheet("versions", "Seeds and versions", ("What", "Value"), software),
    ]


def _models(results: Results) -> list[tuple[Any, ...]]:
    lines = []
    for entrant in results.entrants:
        if entrant["model"] and (generator := entrant["generator"]):
            tuned = generator["finetune"]
            settings = _pairs(generator["settings"])
            if tuned["folder"]:
                settings += f"; fine-tuned ({tuned['folder']}) with {_pairs(tuned['settings'])}"
            rates = [f"{rate_hz / 1000:g} kHz" for rate_hz in entrant["rate_hz"]]
            hardware = ", ".join([*entrant["hardware"], *rates])
            lines.append((entrant["model"], generator["kind"], settings, _pairs(generator["weights"]), hardware))
        elif entrant["model"]:
            lines.append((entrant["model"], "folder", "generated elsewhere", "unknown", "unknown"))
    return lines


def _pairs(mapping: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in mapping.items()) or "none"


def _sheet(name: str, title: str, columns: tuple[str, ...], rows: list[tuple[Any, ...]]) -> Sheet:
    lines = [[Cell(str(value), style="prose") for value in row] for row in dict.fromkeys(rows)]
    return Sheet(f"provenance-{name}", title, "", [Cell(column) for column in columns], [Section(None, lines)])
