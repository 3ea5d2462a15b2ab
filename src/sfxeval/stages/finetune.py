"""Fine-tune one model on the training side of a manifest.

Its folder is named by the content that it learns from, and is no declared output. So it outlives a killed job, and a
job whose manifest changed only in its references, or in the dates of its files, finds the work done.
"""

from pathlib import Path
from typing import Any

from sfxeval.errors import InputError
from sfxeval.files import digest, read_record, write_record
from sfxeval.stages.workers import file_hashes, run_worker

FINISHED = "finished.json"


def run(
    root: Path,
    target: Path,
    *,
    manifest: str,
    identity: dict[str, Any],
    seed: int,
    model: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    clips = read_record(root / manifest)["clips"]
    parts = {part: [clip for clip in clips if clip["split"] == part] for part in ("train", "validation")}
    if not parts["train"]:
        raise InputError("the data set has no clip to train on; add some, or set `finetune: false` for this model")
    content = {part: [(clip["sha256"], clip["label"], clip["text"]) for clip in parts[part]] for part in parts}
    folder = Path(
        "finetunes", target.stem.rpartition("-")[0], digest(identity, file_hashes(root, model), content, seed)
    )

    if not (root / folder / FINISHED).exists():
        (root / folder).mkdir(parents=True, exist_ok=True)
        given: dict[str, Any] = {part: [clip | {"path": root / clip["path"]} for clip in parts[part]] for part in parts}
        run_worker("finetune", model, settings, folder=root / folder, seed=seed, **given)
        used = {part: [clip["id"] for clip in parts[part]] for part in parts}
        write_record(root / folder / FINISHED, {"identity": identity, "settings": settings, "seed": seed, **used})
    write_record(target, {"folder": folder, "settings": settings})
