"""What every job does once it is set up."""

import time
from collections.abc import Callable


def work(step: Callable[[], object]) -> None:
    """Warms up, says so, and repeats until the driver ends it, or must have died."""
    step()
    print("working", flush=True)
    end = time.monotonic() + 180
    while time.monotonic() < end:
        step()
