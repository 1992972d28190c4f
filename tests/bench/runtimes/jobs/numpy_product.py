"""A matrix product in NumPy."""

import numpy
from loop import work

x = numpy.ones((768, 768), numpy.float32)
work(lambda: x @ x)
