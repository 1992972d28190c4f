#!/usr/bin/env python3
"""The CPU time that tune takes to search a trial's output, by the length of its lines."""

import resource
from functools import partial
from pathlib import Path

from benchlib import NUMAPIN, embedded, finish, paired_ratios, report, seconds_to_run

PAIRS = 5
PATTERN = "([0-9.]+) requests/s"
OPTIONS = ["--metric", PATTERN, "--ready", PATTERN, "--limit", f"{PATTERN}<=50"]
RESULT = " 42 requests/s "


def cpu_seconds(output: Path, env: dict[str, str]) -> float:
    command = [NUMAPIN, "tune", "--no-probe", "--max-trials", "1", *OPTIONS, "cat", str(output)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds_to_run(command, env, quiet=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with embedded() as env:

        def reader(name: str, text: str) -> partial[float]:
            output = Path(env["NUMAPIN_STATE_DIR"], name)
            output.write_text(text)
            return partial(cpu_seconds, output, env)

        short_lines = reader("short", ("." * 99 + "\n") * 1000 + RESULT)
        for name, text in (
            ("before the metric", "." * 100_000 + RESULT),
            ("between metrics", (RESULT + "." * 10_000) * 10),
        ):
            ratios = paired_ratios(reader("long", text), short_lines, PAIRS)
            report(f"100 KB of dots {name}, on one line over on 1,000", ratios, at_most=5)
        more, less = (reader(f"{size}MB", "." * size * 10**6 + RESULT) for size in (8, 1))
        ratios = paired_ratios(more, less, PAIRS)
        report("8 MB of dots on one line, over 1 MB", ratios, at_most=10)
    finish()


if __name__ == "__main__":
    main()
