"""CPU time of `frechet_distance` beside the usual `scipy.linalg.sqrtm` formula.

Usage: OMP_NUM_THREADS=1 python benchmarks/frechet.py
"""

import time
import timeit
import warnings
from collections.abc import Callable

import numpy as np
import scipy.linalg

from sfxeval.metrics import frechet_distance


def by_matrix_root(x: np.ndarray, y: np.ndarray) -> float:
    first, second = np.cov(x, rowvar=False), np.cov(y, rowvar=False)
    with warnings.catch_warnings(action="ignore"):  # it warns that the product is singular
        root = scipy.linalg.sqrtm(first @ second)
    return float(np.square(x.mean(axis=0) - y.mean(axis=0)).sum() + np.trace(first + second - 2 * root.real))


def cpu_seconds(method: Callable[[np.ndarray, np.ndarray], float], x: np.ndarray, y: np.ndarray) -> float:
    """For one call: the median of three rounds of at least 0.2 s."""
    timer = timeit.Timer(lambda: method(x, y), timer=time.process_time)
    calls, _ = timer.autorange()
    return float(np.median(timer.repeat(3, calls))) / calls


def main() -> None:
    random = np.random.default_rng(0)
    for references, generated, width in ((32, 320, 128), (8, 80, 1024)):
        x, y = random.normal(size=(references, width)), random.normal(0.1, 1.2, size=(generated, width))
        theirs, ours = cpu_seconds(by_matrix_root, x, y), cpu_seconds(frechet_distance, x, y)
        print(
            f"{references} against {generated} rows of {width}: sqrtm {1000 * theirs:.1f} ms,"
            f" ours {1000 * ours:.2f} ms, {theirs / ours:.0f} times faster;"
            f" they differ by {by_matrix_root(x, y) - frechet_distance(x, y):.0e}"
        )


if __name__ == "__main__":
    main()
