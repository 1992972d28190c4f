"""One expression in numexpr."""

import numexpr
import numpy
from loop import work

x = numpy.ones(1 << 21)
work(lambda: numexpr.evaluate("sin(x) + cos(x)", {"x": x}))
