"""numba_loop.py tbb|omp|workqueue: a parallel loop in Numba, on that threading layer."""

import math
import sys

import numba
from loop import work

numba.config.THREADING_LAYER = sys.argv[1]


@numba.njit(parallel=True)
def sines(count: int) -> float:
    total = 0.0
    for i in numba.prange(count):
        total += math.sin(i)
    return total


work(lambda: sines(2_000_000))
