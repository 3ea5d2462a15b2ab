"""The Fréchet distance between two matrices of embeddings."""

import numpy as np
from numpy.typing import ArrayLike

from sfxeval.metrics.rows import checked


def frechet_distance(reference: ArrayLike, generated: ArrayLike) -> float:
    """The squared Fréchet distance between Gaussians fitted to two (rows, width) matrices; FAD, for audio embeddings.

    It is |m1 - m2|² + tr C1 + tr C2 - 2 tr √(C1 C2), with covariances divided by n - 1, and is accurate
    with fewer rows than columns too. Few rows bias it upwards, so compare values at equal sizes only.
    Raises `InputError` for under two rows, unequal widths or values that are not finite.
    """
    x, y = checked(reference, generated)
    mean_x, mean_y = x.mean(axis=0), y.mean(axis=0)
    x -= mean_x
    y -= mean_y
    dof_x, dof_y = len(x) - 1, len(y) - 1
    squares = np.square(mean_x - mean_y).sum() + np.vdot(x, x) / dof_x + np.vdot(y, y) / dof_y
    if min(len(x), len(y)) > x.shape[1]:  # the same scatter in fewer rows
        x, y = (np.asarray(np.linalg.qr(rows, mode="r")) for rows in (x, y))
    return max(0.0, float(squares - 2 * trace_of_root(x, y) / np.sqrt(dof_x * dof_y)))


def trace_of_root(x: np.ndarray, y: np.ndarray) -> float:
    """tr √(xᵀx yᵀy), which is the sum of the singular values of x yᵀ."""
    tall = x @ y.T if len(x) >= len(y) else y @ x.T  # LAPACK is quicker this way round
    return float(np.linalg.svd(tall, compute_uv=False).sum())
