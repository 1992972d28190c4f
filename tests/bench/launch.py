#!/usr/bin/env python3
"""What a launch costs, what it gains two jobs, and what an idle service takes."""

import re
import subprocess
from functools import partial
from pathlib import Path

from benchlib import (
    BUILD,
    CPUS,
    NUMAPIN,
    embedded,
    finish,
    paired_ratios,
    report,
    seconds_to_run,
    service,
)

EXAMPLE = [str(BUILD / "numapin-example"), "--duration", "1s"]


def launch_time(name: str, env: dict[str, str], target: float) -> None:
    subprocess.run([NUMAPIN, "probe"], env=env, check=True, capture_output=True)
    ratios = paired_ratios(
        partial(seconds_to_run, [NUMAPIN, "run", "--", "/bin/true"], env),
        partial(seconds_to_run, ["numactl", "-C", str(CPUS[0]), "-l", "/bin/true"], env),
        500,
    )
    report(f"numapin run -- /bin/true {name}, over numactl", ratios, at_most=target)


def total_speed(prefixes: list[list[str]], env: dict[str, str]) -> float:
    jobs = [
        subprocess.Popen([*prefix, *EXAMPLE], env=env, stdout=subprocess.PIPE, text=True)
        for prefix in prefixes
    ]
    return sum(float(re.findall(r"([\d.]+) requests/s", job.communicate()[0])[0]) for job in jobs)


def two_cores() -> list[int]:
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = {Path(siblings.format(cpu)).read_text(): cpu for cpu in reversed(CPUS)}
    return sorted(cores.values())[:2]


def two_jobs(env: dict[str, str]) -> None:
    cpus = two_cores()
    confined = ["taskset", "-c", ",".join(map(str, cpus))]
    ours = partial(total_speed, [[*confined, NUMAPIN, "run", "--cores", "1", "--"]] * 2, env)
    by_hand = [["env", "OMP_NUM_THREADS=1", "numactl", "-C", str(cpu), "-l"] for cpu in cpus]
    report(
        "two examples with --cores 1, over placed by hand",
        paired_ratios(ours, partial(total_speed, by_hand, env), 11),
        at_least=0.95,
    )
    report(
        "two examples with --cores 1, over unplaced",
        paired_ratios(ours, partial(total_speed, [confined] * 2, env), 7),
    )


def main() -> None:
    with embedded() as env:
        launch_time("embedded", env, 6)
    with service() as (env, pid):
        launch_time("with the service", env, 1.6)
        two_jobs(env)
        resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        report("the idle service, resident", [int(resident) * 1024 / 1e6], " MB", at_most=8)
    finish()


if __name__ == "__main__":
    main()
