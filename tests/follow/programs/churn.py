"""churn.py PID THREADS|elastic: re-pins a job every few milliseconds until it ends.

The job gets one core or two. It stays elastic, or is firm with up to THREADS.
"""

import os
import random
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "faults"))
from harness import Client, eventually  # noqa: E402

pid, most = int(sys.argv[1]), sys.argv[2]
client = Client(Path(os.environ["NUMAPIN_SOCKET"]))
# A re-pin of a job that is not launched yet would adopt it.
eventually(lambda: pid in [each["pid"] for each in client.call("GetStatus")["leases"]], "a lease")
while True:
    size = {"elastic": True} if most == "elastic" else {"threads": random.randint(1, int(most))}
    request = {"cores": random.randint(1, 2)} | size
    reply = client.attempt("Repin", pid=pid, force=True, request=request)
    if reply["error"] == "NoSuchProcess":
        break
    assert not reply["error"], reply
    time.sleep(random.uniform(0, 0.004))
