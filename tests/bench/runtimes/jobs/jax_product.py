"""A matrix product in JAX."""

import jax.numpy
from loop import work

x = jax.numpy.ones((1024, 1024))
work(lambda: (x @ x).block_until_ready())
