#!/usr/bin/env python3
"""What the service costs with 50 idle elastic jobs and with 500, of ten threads each."""

import contextlib
import statistics
import time

from benchlib import BUILD, NUMAPIN, cpu_seconds, finish, report, running, seconds_to_run, service

RUN = [NUMAPIN, "run", "--no-probe", "--"]
JOB = [*RUN, str(BUILD / "tests/cli/programs/restless"), "--idle", "9"]
FEW, MANY = 50, 500
WATCH_SECONDS = 5


def percent_of_a_core(pid: int) -> float:
    used, started = cpu_seconds(pid), time.monotonic()
    time.sleep(WATCH_SECONDS)
    return 100 * (cpu_seconds(pid) - used) / (time.monotonic() - started)


def main() -> None:
    each, started = {}, 0
    with service() as (env, daemon), contextlib.ExitStack() as jobs:
        for count in FEW, MANY:
            for _ in range(count - started):
                jobs.enter_context(running(JOB, env))
            started = count
            time.sleep(WATCH_SECONDS)
            shares = [percent_of_a_core(daemon) for _ in range(4)]
            report(f"the service, with {count} leases", shares, "% of a core", at_most=3)
            each[count] = statistics.median(shares) / count
            launches = [1000 * seconds_to_run([*RUN, "true"], env) for _ in range(20)]
            report(f"a launch beside {count} leases", launches, " ms")
    report(f"its time for each of {MANY} leases, over each of {FEW}", [each[MANY] / each[FEW]])
    finish()


if __name__ == "__main__":
    main()
