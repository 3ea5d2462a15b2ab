"""The kernel audio distance: an unbiased estimate of the squared maximum mean discrepancy, times 100."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from sfxeval.metrics.rows import checked

MAX_BANDWIDTH_ROWS = 10_000  # their distances take 400 MB
_BLOCK_ROWS = 128


def kernel_audio_distance(reference: ArrayLike, generated: ArrayLike) -> float:
    """KAD between two (rows, width) matrices, each row taken as a recording of its own.

    The kernel is Gaussian; its bandwidth is the median distance between reference rows (a seeded sample of
    10,000 where there are more), so that every generator meets the same kernel. The result can be negative.
    Raises `InputError` for under two rows, unequal widths or values that are not finite.
    """
    x, y = checked(reference, generated)
    rows = np.concatenate([x, y])
    sides = np.repeat([0, 1], [len(x), len(y)])
    sums, counts = pair_totals(rows, cells=np.eye(2)[sides], sources=np.arange(len(rows)), bandwidth=median_distance(x))
    return discrepancy(sums, counts)


def discrepancy(sums: np.ndarray, counts: np.ndarray) -> float:
    """KAD from 2 x 2 totals over pairs of rows, the reference first. NaN if a kind of pair is absent."""
    if not counts.all():
        return math.nan
    means = sums / counts
    return float(100 * (means[0, 0] + means[1, 1] - 2 * means[0, 1]))


def pair_totals(
    rows: np.ndarray, *, cells: np.ndarray, sources: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each two cells, the kernel's sum over ordered pairs of rows from different sources, and their count.

    `cells` is one-hot, (rows, cells); `sources` numbers each row's recording from 0.
    """
    sums = np.zeros((cells.shape[1], cells.shape[1]))
    for start, block in _squared_distances(rows):
        stop = start + len(block)
        block *= -1 / (2 * bandwidth**2 + 1e-8)
        np.exp(block, out=block)
        block[sources[start:stop, None] == sources[start:]] = 0
        block[:, : len(block)] /= 2  # these pairs are here in both orders already
        sums += cells[start:stop].T @ (block @ cells[start:])
    by_source = np.zeros((sources.max() + 1, cells.shape[1]))
    np.add.at(by_source, sources, cells)
    sizes = cells.sum(axis=0)
    return sums + sums.T, np.outer(sizes, sizes) - by_source.T @ by_source


def median_distance(rows: np.ndarray) -> float:
    """The lower median of the distances between rows; of those above 0, if most rows are the same (as in silence)."""
    rows = rows[spread_sample(len(rows), MAX_BANDWIDTH_ROWS)]
    squares, filled = np.empty(math.comb(len(rows), 2)), 0
    for _, block in _squared_distances(rows):
        upper = block[np.arange(len(block))[:, None] < np.arange(block.shape[1])]
        squares[filled : filled + len(upper)] = upper
        filled += len(upper)
    zeros = int(np.count_nonzero(squares <= 1e-12 * squares.max()))  # rounding leaves equal rows a little apart
    middle = (len(squares) - 1) // 2
    if middle < zeros:
        middle = (zeros + len(squares) - 1) // 2
    squares.partition(middle)
    return math.sqrt(squares[middle])


def spread_sample(count: int, limit: int) -> np.ndarray:
    """At most `limit` rising indices below `count`: a seeded one from each of that many equal stretches."""
    if count <= limit:
        return np.arange(count)
    edges = np.arange(limit + 1) * count // limit
    return np.random.RandomState(0).randint(edges[:-1], edges[1:])


def _squared_distances(rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Block by block: a start, and the squared distances from the next few rows to all rows from that start on."""
    rows = rows - rows.mean(axis=0)
    norms = np.einsum("ij,ij->i", rows, rows)
    for start in range(0, len(rows), _BLOCK_ROWS):
        stop = start + _BLOCK_ROWS
        block = (-2 * rows[start:stop]) @ rows[start:].T
        block += norms[start:stop, None]
        block += norms[start:]
        yield start, np.maximum(block, 0, out=block)
