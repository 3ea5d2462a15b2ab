"""How close variants are to their reference, and how far from each other, by the cosines of their embeddings.

Both use 1 - cos(u, v) = |u - v|² / 2 for unit vectors, which is exactly 0 for a copy.
"""

import math

import numpy as np
from numpy.typing import ArrayLike


def alignment(reference_vector: ArrayLike, variant_vectors: ArrayLike) -> np.ndarray:
    """Each variant's cosine with the reference, from -1 to 1. NaN for a vector of zeros."""
    reference = np.asarray(reference_vector)
    units = _unit_rows(np.vstack([reference, np.reshape(variant_vectors, (-1, len(reference)))]))
    return np.maximum(1 - np.square(units[1:] - units[0]).sum(axis=1) / 2, -1)


def diversity(variant_vectors: ArrayLike) -> float:
    """The mean of 1 - cosine over all pairs of one reference's variants, from 0 to 2. NaN for fewer than two."""
    vectors = np.asarray(variant_vectors)
    if len(vectors) < 2:
        return math.nan
    units = _unit_rows(vectors)
    return float((units - units[0]).var(axis=0, ddof=1).sum())


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
