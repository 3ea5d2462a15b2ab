"""The embedder contract. `catalog` lists the built-in ones."""

from sfxeval.audio import Audio
from sfxeval.embedders.contract import Embedder, Embedding

__all__ = ["Audio", "Embedder", "Embedding"]
