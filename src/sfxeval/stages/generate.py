"""Generate one shard, for either track, and write its record.

Clips are kept one by one, in folders named by the content that they follow from, and are no declared output. So
resuming, resharding, adding a reference and renaming a model all generate only what is missing.

Each file of `requests` has `items`, with at least these keys:
    id, name, condition    the source's id, its name in tables, and the condition's name or None
    path, sha256, status   the source's file and its hash; nothing is generated unless the status is "ok"
    request                the fields of a `Request`, less `source`
    seeds                  pairs of a variant's number and its seed
The shard record has `clips`, each with its `id`, `condition`, `variant`, `path`, `status` and, unless "ok", `detail`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sfxeval.errors import InputError
from sfxeval.files import digest, read_record, seed_from, sha256, write_record
from sfxeval.stages.finetune import FINISHED
from sfxeval.stages.workers import file_hashes, run_worker
from sfxeval.study.jobs import slug


def run(
    root: Path,
    target: Path,
    *,
    requests: list[str],
    sources: list[str],
    finetune: str | None,
    identity: dict[str, Any],
    model: dict[str, Any],
    settings: dict[str, Any],
    notes: list[str],
) -> None:
    tuned: dict[str, Any] = read_record(root / finetune) if finetune else {"folder": None, "settings": None}
    hashes = file_hashes(root, model)
    store = Path("audio", slug(identity["kind"].rpartition(":")[2]), digest(identity, hashes, tuned["folder"]))
    items = [item for item in shard_items(root, requests, sources) if item["status"] == "ok"]

    if missing := [work for item in items if (work := _work(root, store, item))["clips"]]:
        if finetune and not (root / tuned["folder"] / FINISHED).exists():
            (root / finetune).unlink()
            raise InputError(f"the fine-tune {root / tuned['folder']} has been deleted; run again to repeat it")
        finetuned = finetune and root / tuned["folder"]
        print(f"{sum(len(work['clips']) for work in missing)} clips to generate, in {root / store}")
        run_worker("generate", model, settings, finetuned=finetuned, items=missing)
        # A passing fault, such as a GPU out of memory, is not the model's failure: a new process tries once more.
        if again := [work for item in items if (work := _work(root, store, item))["crashed_before"]]:
            run_worker("generate", model, settings, finetuned=finetuned, items=again)

    clips = [
        {"id": item["id"], "condition": item["condition"], "variant": number, "seed": seed, "path": path}
        | read_record((root / path).with_suffix(".json"))
        for item in items
        for number, seed in item["seeds"]
        for path in [_clip_path(store, item, number, seed)]
    ]
    failed = [clip for clip in clips if clip["status"] != "ok"]
    for clip in failed:
        print(f"warning: variant {clip['variant']} of {clip['id']} {clip['status']}: {clip['detail']}")
    if clips and all(clip["status"] == "crashed" for clip in clips):
        raise InputError(f"the model crashed on every clip: {clips[0]['detail']}")
    about = {**identity, "settings": settings, "weights": hashes, "finetune": tuned, "store": store, "notes": notes}
    write_record(target, {"generator": about, "clips": clips, "notices": []})


def shard_items(root: Path, requests: list[str], sources: list[str]) -> list[dict[str, Any]]:
    """A shard's items. Those of one source follow one another, so that a model can reuse its encoding."""
    place = {id_: index for index, id_ in enumerate(sources)}
    items = [item for path in requests for item in read_record(root / path)["items"] if item["id"] in place]
    return sorted(items, key=lambda item: place[item["id"]])


def _clip_path(store: Path, item: dict[str, Any], number: int, seed: int) -> Path:
    name = slug(Path(item["id"]).name)
    return store / f"{name}-{digest(item['sha256'], item['request'])}" / f"{name}_variant{number}_{seed}.wav"


def _work(root: Path, store: Path, item: dict[str, Any]) -> dict[str, Any]:
    """What the worker still has to do for an item."""
    paths = [(root / _clip_path(store, item, number, seed), seed) for number, seed in item["seeds"]]
    statuses = {path: _status(path) for path, _ in paths}
    return {
        "name": item["name"],
        "source": root / item["path"],
        "request": item["request"],
        "prepare_seed": seed_from(item["request"]["action"]),
        "variants": len(paths),
        "clips": [{"path": path, "seed": seed} for path, seed in paths if statuses[path] != "ok"],
        "crashed_before": "crashed" in statuses.values(),
    }


def _status(path: Path) -> str | None:
    """How a clip's last try ended; None where there was none, or its file has been deleted."""
    record = path.with_suffix(".json")
    status = read_record(record)["status"] if record.exists() else None
    return None if status == "ok" and not path.exists() else status


def clip_hashes(root: Path, paths: Iterable[str | None]) -> dict[str, str]:
    """What each file holds as it is scored. Listeners' ratings are tied to this, and it outlives the audio."""
    return {path: sha256(root / path)[:16] for path in dict.fromkeys(paths) if path and (root / path).is_file()}


def read_shard(root: Path, record: str) -> dict[str, Any]:
    """A shard's record. Clips that were generated and then deleted are no failure of the model, and are not scored."""
    shard = read_record(root / record)
    kept = [clip["path"] for clip in shard["clips"] if clip["status"] == "ok"] if shard["generator"] else []
    if gone := [path for path in kept if not (root / path).exists()]:
        (root / record).unlink(missing_ok=True)
        raise InputError(f"generated audio such as {root / gone[0]} has been deleted; run again to generate it anew")
    return shard


def about_shard(shard: dict[str, Any]) -> dict[str, Any]:
    """What the scores keep of a shard record, which goes when its audio is deleted."""
    keys = ("id", "condition", "seconds", "hardware", "load_s", "peak_mib", "rate_hz")
    timed = [{key: clip[key] for key in keys} for clip in shard["clips"] if "seconds" in clip]
    return {"generator": shard["generator"], "notices": shard["notices"], "timed": timed}
