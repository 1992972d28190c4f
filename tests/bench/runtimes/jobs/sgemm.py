"""sgemm.py LIBRARY: matrix products in oneDNN, or in any library with the CBLAS interface."""

import ctypes
import sys

from loop import work

N = 1536
ROW_MAJOR, NO_TRANSPOSE = 101, 111

library = ctypes.CDLL(sys.argv[1])
a, b, c = ((ctypes.c_float * (N * N))() for _ in range(3))
one = ctypes.c_float(1)
if hasattr(library, "dnnl_sgemm"):
    n, plain = ctypes.c_int64(N), ctypes.c_char(b"N")
    work(lambda: library.dnnl_sgemm(plain, plain, n, n, n, one, a, n, b, n, one, c, n))
else:
    layout = ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE
    work(lambda: library.cblas_sgemm(*layout, N, N, N, one, a, N, b, N, one, c, N))
