#!/usr/bin/env python3
"""What shrinking costs a job, how long a re-pin and a recall take, and what the monitor uses."""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchlib import BUILD, NUMAPIN, cpu_seconds, finish, paired_ratios, report, running
from benchlib import seconds_to_run, service

Env = dict[str, str]
EXAMPLE = [str(BUILD / "numapin-example"), "--duration", "400ms"]
RESTLESS = str(BUILD / "tests/cli/programs/restless")
SHAPES = {"example": [], "example, small operations": ["--tokens", "32", "--width", "384"]}
PAIRS = 12
WATCH_SECONDS = 5


def numapin(env: Env, *words: str) -> dict:
    result = subprocess.run([NUMAPIN, *words, "--json"], env=env, capture_output=True, text=True)
    return json.loads(result.stdout) if result.returncode == 0 else sys.exit(result.stderr)


@contextlib.contextmanager
def patient_service() -> Iterator[tuple[Env, int]]:
    """One that does not take the last run's load for another program's."""
    with tempfile.NamedTemporaryFile("w") as config:
        print("[planner]\navoid-busy-cpus = no", file=config, flush=True)
        with service("--config", config.name) as running:
            yield running


def use_two_cores(env: Env) -> list[int]:
    placements = numapin(env, "plan", "--cores", "1", "--instances", "2")["placements"]
    cpus = [int(placement["cpus"]) for placement in placements]
    os.sched_setaffinity(0, cpus)
    return cpus


def rate(command: list[str], env: Env, squeeze: Callable[[int], object] | None = None) -> float:
    """The example prints one line when it starts to count, and one with the result."""
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout
        started = job.stdout.readline()
        if squeeze:
            if not started.startswith("2 threads"):
                sys.exit(f"the job did not get two cores: {started}")
            squeeze(job.pid)
        return float(job.stdout.readline().split()[0])


def shrinking(env: Env, cpus: list[int], name: str, job: list[str], bound: str) -> None:
    kept, given = map(str, cpus)
    elastic = [*["env", bound] * bool(bound), NUMAPIN, "run", "--no-probe", "--", *job]
    plain = partial(rate, job, env)
    one_thread = partial(rate, ["taskset", "-c", kept, *job], env)

    def shrunk() -> float:
        speed = rate(elastic, env, lambda _: numapin(env, "reserve", "--on-cpus", given))
        (lease,) = numapin(env, "status")["leases"]
        subprocess.run([NUMAPIN, "release", lease["lease"]], env=env, check=True)
        return speed

    def by_taskset(pid: int) -> None:
        subprocess.run(["taskset", "-apc", kept, str(pid)], stdout=subprocess.DEVNULL, check=True)

    name += f", {bound}" * bool(bound)
    judged = name == "example"
    ratios = paired_ratios(shrunk, one_thread, PAIRS)
    report(f"{name}, shrunk to one core, over one thread", ratios, at_least=0.8 if judged else None)
    if not bound:
        ratios = paired_ratios(partial(plain, by_taskset), one_thread, PAIRS // 2)
        report(f"{name}, after taskset -a -p, over one thread", ratios)
    ratios = paired_ratios(partial(rate, elastic, env), plain, PAIRS)
    report(f"{name}, elastic and unshrunk, over plain", ratios, at_least=0.93 if judged else None)


def repinning(env: Env, cpus: list[int]) -> None:
    def move(command: list[str], pid: int) -> float:
        """To the other CPU."""
        other = cpus[os.sched_getaffinity(pid) == {cpus[0]}]
        words = [word.format(cpu=other, pid=pid) for word in command]
        return seconds_to_run(words, env, quiet=True)

    job = [RESTLESS, "--idle", "999"]
    with running(job, env) as ours, running(job, env) as theirs:
        ratios = paired_ratios(
            partial(move, [NUMAPIN, "repin", "{pid}", "--on-cpus", "{cpu}"], ours),
            partial(move, ["taskset", "-apc", "{cpu}", "{pid}"], theirs),
            100,
        )
    report("re-pinning 1,000 threads, over taskset -a -p", ratios, at_most=2)


def repairing(env: Env, cpus: list[int]) -> None:
    delays = []
    with running([NUMAPIN, "run", "--on-cpus", str(cpus[0]), "--", RESTLESS], env) as pid:
        # Each strays just after a repair, which is the worst moment.
        for _ in range(5):
            os.sched_setaffinity(pid, cpus)
            started = time.monotonic()
            while len(os.sched_getaffinity(pid)) > 1 and time.monotonic() < started + 10:
                time.sleep(0.01)
            delays.append(time.monotonic() - started)
    report("the slowest repair of a thread that strays", [max(delays)], " s", at_most=2)


def watching(env: Env, daemon: int, cpus: list[int], lending: bool) -> None:
    """Ten of the jobs share one core, so a background job there makes each of them a lender."""
    run = [NUMAPIN, "run", "--no-probe", "--if-full", "share", "--on-cpus"]
    commands = [[*run, str(cpus[i >= 10]), "--", RESTLESS, "--idle", "19"] for i in range(50)]
    commands += [[*run, str(cpus[0]), "--background", "--", RESTLESS, "--busy", "1"]] * lending
    shares = []
    with contextlib.ExitStack() as jobs:
        for command in commands:
            jobs.enter_context(running(command, env))
        time.sleep(5)
        for _ in range(4):
            used, started = cpu_seconds(daemon), time.monotonic()
            time.sleep(WATCH_SECONDS)
            shares.append(100 * (cpu_seconds(daemon) - used) / (time.monotonic() - started))
        if lending and numapin(env, "status")["leases"][-1]["borrowed_cores"] == 0:
            sys.exit("nothing was lent")
    name = "the service, watching 50 jobs of 20 threads" + ", of which ten lend" * lending
    report(name, shares, "% of a core", at_most=2 if lending else 0.3)


def recalling(env: Env) -> None:
    delays = []
    run, job = [NUMAPIN, "run", "--no-probe"], ["--", RESTLESS, "--busy"]
    with (
        running([*run, "--background", *job, "2"], env) as borrower,
        running([*run, "--cores", "1", *job, "1"], env) as owner,
    ):
        for _ in range(8):
            os.kill(owner, signal.SIGSTOP)
            while len(os.sched_getaffinity(borrower)) < 2:
                time.sleep(0.05)
            time.sleep(0.5 + random.random() / 10)
            started = time.monotonic()
            os.kill(owner, signal.SIGCONT)
            while len(os.sched_getaffinity(borrower)) > 1:
                time.sleep(0.001)
            delays.append(1000 * (time.monotonic() - started))
    report("the slowest recall of a loan", [max(delays)], " ms", at_most=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--bounds", nargs="+", default=[], metavar="NAME=VALUE", help="other spin bounds to try"
    )
    bounds = ["", *parser.parse_args().bounds]
    with patient_service() as (env, daemon):
        cpus = use_two_cores(env)
        repinning(env, cpus)
        repairing(env, cpus)
        watching(env, daemon, cpus, lending=False)
        watching(env, daemon, cpus, lending=True)
        recalling(env)
        for name, options in SHAPES.items():
            for bound in bounds:
                shrinking(env, cpus, name, EXAMPLE + options, bound)
    finish()


if __name__ == "__main__":
    main()
