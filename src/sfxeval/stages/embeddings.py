"""The stored form of a shard's embeddings, and the embedder that a job's arguments name."""

import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from sfxeval.embedders import Embedder, Embedding, catalog
from sfxeval.files import FORMAT_VERSION, atomic, check_format
from sfxeval.stages.workers import content_hash


def load_embedder(root: Path, arguments: dict[str, Any]) -> tuple[Embedder, dict[str, Any]]:
    """The embedder of `shared_jobs.embedder_arguments`, and what must go with every number made with it."""
    kind, weights = arguments["kind"], arguments["weights"] and Path(arguments["weights"])
    if "search" in arguments:
        sys.path.append(arguments["search"])
    embedder = catalog.load(kind, weights=weights, precision=arguments["precision"])
    return embedder, {
        "name": kind,
        "weights": content_hash(root, weights) if weights else catalog.weights_hash(kind, None),
        "precision": getattr(embedder, "precision", arguments["precision"]),
        "revision": arguments["revision"],
    }


def save(path: Path, embeddings: dict[str, Embedding], about: dict[str, Any]) -> None:
    found = list(embeddings.values())
    arrays: dict[str, Any] = {
        "about": json.dumps({"format_version": FORMAT_VERSION, **about}),
        "keys": np.array(list(embeddings), dtype=str),
        "vectors": np.array([one.vector for one in found]),
        "row_counts": np.array([len(one.rows) for one in found]),
        "rows": np.concatenate([one.rows for one in found]) if found else np.empty(0),
    }
    if found and all(one.logits is not None for one in found):
        arrays["logits"] = np.array([one.logits for one in found])
    with atomic(path) as partial:
        np.savez(partial, **arrays)


def load(paths: list[Path], keys: Collection[str], *, rows: bool = True) -> tuple[dict[str, Embedding], dict[str, Any]]:
    """Those of `keys` that these shards hold, and their embedder. Without `rows`, only vectors take memory."""
    embeddings = {}
    about: dict[str, Any] = {}
    for path in paths:
        with np.load(path) as shard:
            about |= json.loads(shard["about"].item())
            check_format(about.pop("format_version"), path)
            wanted = {index: key for index, key in enumerate(shard["keys"].tolist()) if key in keys}
            if not wanted:
                continue
            vectors, logits = shard["vectors"], shard.get("logits")
            parts = np.split(shard["rows"], np.cumsum(shard["row_counts"])[:-1]) if rows else vectors[:, None]
            for index, key in wanted.items():
                one_logits = None if logits is None else logits[index].copy()
                embeddings[key] = Embedding(parts[index].copy(), vectors[index].copy(), one_logits)
    return embeddings, about
