"""The parts of a variation task's requests that one shard needs, so that no shard's job reads the whole task."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sfxeval.index import Index
from sfxeval.stages.trials import Sound, control_trials, reference_sound


def write(path: Path, requests: dict[str, Any]) -> None:
    _INDEX.write(path, requests)


def for_sources(path: Path, sources: list[str]) -> dict[str, Any]:
    """The requests, cut down to these references and the real clips that stand in for their variants."""
    items = [item for found in _INDEX.read(path, [("items", id_) for id_ in sources]) for item in found]
    ids = sorted({id_ for item in items for reals in item["controls"].values() for id_, _ in reals})
    return {"items": items, "real": dict(zip(ids, _INDEX.read(path, [("real", id_) for id_ in ids]), strict=True))}


def real_sounds(path: Path, index: int, count: int) -> list[Sound]:
    """One of `count` parts of the sounds that no model made, each once. The references come first."""
    (total,) = _INDEX.read(path, ["sounds"])
    numbers = range(total * index // count, total * (index + 1) // count)
    found = _INDEX.read(path, [("sound", number) for number in numbers])
    return [Sound(file, region_s and tuple(region_s), noise and tuple(noise)) for file, region_s, noise in found]


def targets(path: Path) -> list[str]:
    """The texts that a morph task moves towards."""
    return _INDEX.read(path, ["targets"])[0]


def _entries(requests: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """These are stored: a change to them, or to the controls' sounds, needs a new revision of `prepare`."""
    by_source = defaultdict(list)
    for item in requests["items"]:
        by_source[item["id"]].append(item)
    yield from ((("items", id_), items) for id_, items in by_source.items())
    yield from ((("real", id_), real) for id_, real in requests["real"].items())

    usable = requests | {"items": [item for item in requests["items"] if item["status"] == "ok"]}
    references = [reference_sound(item) for item in usable["items"]]
    others = [variant.sound for trial in control_trials(usable) for variant in trial.variants if variant.sound]
    sounds = dict.fromkeys(references + others)
    yield "sounds", len(sounds)
    yield from ((("sound", number), (one.path, one.region_s, one.noise)) for number, one in enumerate(sounds))

    asked = [item["request"] for item in requests["items"]]
    yield "targets", sorted({request["text"] for request in asked if request["action"] == "morph"})


_INDEX = Index(_entries)
