"""job.py WORKLOAD [LAUNCHER...]: serves requests back to back, as any inference job would.

Where the workload is a server, this is its client, and starts it behind LAUNCHER. With $BENCH_LOG
it goes on for ever, and logs when each request begins. Without, it prints its rate and exits.
"""

import fcntl
import os
import struct
import subprocess
import sys
import threading
import time

from workloads import WORKLOADS, Serve, Setup

TRIAL_SECONDS = 1


def start_server(command: list, **options) -> subprocess.Popen:
    return subprocess.Popen([*sys.argv[2:], *command], **options)


def serve_for_ever(serve: Serve, folder: str) -> None:
    """It idles while the benchmark holds the gate's lock."""
    path = f"{folder}/{threading.get_native_id()}.times"
    with open(path, "wb", buffering=0) as log, open(f"{folder}/gate") as gate:
        while True:
            fcntl.flock(gate, fcntl.LOCK_SH)
            fcntl.flock(gate, fcntl.LOCK_UN)
            log.write(struct.pack("d", time.monotonic()))
            serve()


def main() -> None:
    workload = WORKLOADS[sys.argv[1]]
    dtype = os.environ.get("BENCH_DTYPE", workload.dtype)
    serve = workload.loaded(Setup(dtype, int(os.environ.get("BENCH_THREADS", 0)), start_server))

    if folder := os.environ.get("BENCH_LOG"):
        for _ in range(workload.clients - 1):
            threading.Thread(target=serve_for_ever, args=(serve, folder), daemon=True).start()
        serve_for_ever(serve, folder)

    start, count = time.monotonic(), 0
    while time.monotonic() - start < TRIAL_SECONDS:
        serve()
        count += 1
    print(f"rate {count / (time.monotonic() - start):.4f}")


if __name__ == "__main__":
    main()
