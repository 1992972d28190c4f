#!/usr/bin/env python3
"""numapin history and a launch, beside a stored week of 100 busy jobs and of 1,000."""

import contextlib
import sqlite3
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from benchlib import NUMAPIN, finish, paired_ratios, report, seconds_to_run, service

WEEK = 7 * 24 * 60 - 60
FEW, MANY = 100, 1000
LAUNCH = [NUMAPIN, "run", "--no-probe", "--", "true"]
QUERIES = {"all jobs": [], "one job's timeline": ["job-1"]}


def store_week(env: dict[str, str], jobs: int) -> int:
    """Returns the size of the file. The service makes it, and opens it anew for each use."""
    subprocess.run(LAUNCH, env=env, check=True)
    path = Path(env["NUMAPIN_SOCKET"]).with_name("history.db")
    while not path.exists():
        subprocess.run([NUMAPIN, "history"], env=env, check=True, capture_output=True)
    last = int(time.time()) // 60
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        for job in range(jobs):
            row = (f"{job:012}", f"job-{job}", (last - WEEK) * 60_000_000, last * 60_000_000)
            added = db.execute("INSERT INTO jobs VALUES (NULL, ?, ?, 0, ?, ?, 1, 1, 1, 0)", row)
            db.execute(
                "WITH minutes(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM minutes WHERE n < ?)"
                " INSERT INTO samples SELECT ?, n, 1200000000, 9000000, 7000000, 0 FROM minutes",
                (last - WEEK, last, added.lastrowid),
            )
    return path.stat().st_size


def main() -> None:
    medians = {}
    with service() as (empty, _):
        for jobs in FEW, MANY:
            with service() as (env, _):
                report(f"a week of {jobs} jobs", [store_week(env, jobs) / 2**20], " MiB")
                for name, words in QUERIES.items():
                    command = [NUMAPIN, "history", *words]
                    times = [seconds_to_run(command, env, quiet=True) for _ in range(9)]
                    report(f"history of {name}, with {jobs}", times, " s", at_most=jobs / FEW)
                    medians[name, jobs] = statistics.median(times)
                sides = [partial(seconds_to_run, LAUNCH, each) for each in (env, empty)]
                ratios = paired_ratios(*sides, 200)
                report(f"a launch with {jobs}, over one with none", ratios, at_most=1.05)
    for name in QUERIES:
        ratio = medians[name, MANY] / medians[name, FEW]
        report(f"history of {name}: {MANY} over {FEW}", [ratio], at_most=10)
    finish()


if __name__ == "__main__":
    main()
