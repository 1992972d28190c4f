"""job.py WORKLOAD: serves requests back to back, as any inference job would.

With $BENCH_LOG it goes on for ever, and logs when each ends. Without, it prints its rate and exits.
"""

import os
import struct
import sys
import time

from workloads import ALL_WORKLOADS

TRIAL_SECONDS = 1


def main() -> None:
    workload = ALL_WORKLOADS[sys.argv[1]]
    dtype = os.environ.get("BENCH_DTYPE", workload.dtype)
    serve = workload.load(dtype, int(os.environ.get("BENCH_THREADS", 0)))
    serve()

    if "BENCH_LOG" in os.environ:
        with open(f"{os.environ['BENCH_LOG']}/{os.getpid()}.times", "wb", buffering=0) as log:
            while True:
                log.write(struct.pack("d", time.monotonic()))
                serve()

    start, count = time.monotonic(), 0
    while time.monotonic() - start < TRIAL_SECONDS:
        serve()
        count += 1
    print(f"rate {count / (time.monotonic() - start):.4f}")


if __name__ == "__main__":
    main()
