#!/usr/bin/env python3
"""The time that doctor takes for a process with 2,000 threads."""

import subprocess
import sys
import time

from benchlib import BUILD, NUMAPIN, embedded, finish, report

RUNS = 5


def seconds_to_examine(pid: int, env: dict[str, str]) -> float:
    start = time.perf_counter()
    status = subprocess.call([NUMAPIN, "doctor", str(pid)], env=env, stdout=subprocess.DEVNULL)
    if status not in (0, 3):
        sys.exit("doctor failed")
    return time.perf_counter() - start


def main() -> None:
    for busy in (0, 8):
        command = [str(BUILD / "tests/cli/programs/patient"), f"--asleep={1999 - busy}"]
        with embedded() as env, subprocess.Popen(
            [*command, f"--busy={busy}"], stdout=subprocess.PIPE
        ) as job:
            try:
                assert job.stdout and job.stdout.readline()
                times = [seconds_to_examine(job.pid, env) for _ in range(RUNS)]
            finally:
                job.kill()
        report(f"doctor on 2,000 threads, {busy} of them busy", times, " s", at_most=3)
    finish()


if __name__ == "__main__":
    main()
