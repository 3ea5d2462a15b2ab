"""The built-in embedders, as plain data, so that planning a study imports no network."""

import importlib
from dataclasses import dataclass
from pathlib import Path

from sfxeval.downloads import Download
from sfxeval.embedders.contract import Embedder


@dataclass(frozen=True)
class Entry:
    target: str  # module:Class
    revision: int = 1  # raise it when the same weights give other embeddings
    download: Download | None = None  # where the weights come from unless the study names them
    gpu: bool = True
    classifier: bool = False  # gives logits
    text: bool = False  # has `embed_text(texts) -> (n, width)`, in the space of its vectors


CATALOG = {
    "texture": Entry("sfxeval.embedders.texture:Texture", gpu=False),
}


def entry(kind: str) -> Entry:
    """A built-in embedder, or a user's own class given as module:Class."""
    return CATALOG.get(kind) or Entry(kind)


def load(kind: str, *, weights: Path | None = None, precision: str = "exact") -> Embedder:
    """Build an embedder from `weights`, or else from its finished download. Never uses the network."""
    found = entry(kind)
    if weights is None and found.download:
        weights = found.download.locate()
    module, name = found.target.split(":")
    return getattr(importlib.import_module(module), name)(weights=weights, precision=precision)
