"""claim.py false|flood: misuses the board as a job could, prints "ready", and sleeps.

"false" claims the job's seat for ten minutes ahead. "flood" covers the board in locks.
"""

import fcntl
import os
import sys
import time
from pathlib import Path

page = Path(os.environ["NUMAPIN_PAGE"])
seat = int.from_bytes(page.read_bytes()[-8:], "little")
board = os.open(page.with_name("board"), os.O_RDONLY)
now = time.monotonic_ns() // 1000
for step in range(0, 600_000_000, 1_000_000 if sys.argv[1] == "false" else 60_000):
    fcntl.lockf(board, fcntl.LOCK_SH, 1, (now + step) >> 6 << 20 | seat)
if sys.argv[1] == "flood":
    fcntl.lockf(board, fcntl.LOCK_SH, 0, 1 << 62)
print("ready", flush=True)
time.sleep(600)
