"""report.py: fills the job's page with locks that mean nothing, prints "ready", and sleeps."""

import fcntl
import os
import time

page = os.open(os.environ["NUMAPIN_PAGE"], os.O_RDONLY)
for pid in range(20_000):
    fcntl.lockf(page, fcntl.LOCK_SH, 1, (pid << 38) + (1 << 38) - 2)
print("ready", flush=True)
time.sleep(600)
