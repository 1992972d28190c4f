"""churn.py PID THREADS: re-pins a job every few milliseconds, to up to THREADS, until it ends."""

import os
import random
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "faults"))
from harness import Client  # noqa: E402

pid, most = map(int, sys.argv[1:])
client = Client(Path(os.environ["NUMAPIN_SOCKET"]))
while True:
    request = {"cores": random.randint(1, 2), "threads": random.randint(1, most)}
    reply = client.attempt("Repin", pid=pid, force=True, request=request)
    if reply["error"] == "NoSuchProcess":
        break
    assert not reply["error"], reply
    time.sleep(random.uniform(0, 0.004))
