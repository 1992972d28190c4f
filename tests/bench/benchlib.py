"""What the benchmarks share: paths, a private service, interleaved pairs and the report."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SOURCE = Path(os.environ.get("NUMAPIN_SOURCE_DIR", Path(__file__).resolve().parents[2]))
BUILD = Path(os.environ.get("NUMAPIN_BUILD_DIR", SOURCE / "build"))
NUMAPIN = str(BUILD / "numapin")
CPUS = sorted(os.sched_getaffinity(0))
XEON = "pack:2 numa:1(memory=256GB) l3:1 core:56 pu:2"

_missed: list[str] = []


def expand(cpus: str) -> list[int]:
    ranges = [part.split("-") for part in cpus.split(",")]
    return [cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)]


def usable_cores(topology: dict) -> list[dict]:
    cores = [c | {"cpus": [n for n in expand(c["cpus"]) if n in CPUS]} for c in topology["cores"]]
    return [core for core in cores if core["cpus"]]


def take_priority() -> None:
    """Lets the calling thread preempt the jobs, if permitted. New threads do not inherit that."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))


@contextlib.contextmanager
def embedded() -> Iterator[dict[str, str]]:
    """Yields an environment with an empty state of its own."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        env = {k: v for k, v in os.environ.items() if not k.startswith(("NUMAPIN_", "OMP_"))}
        yield env | {"NUMAPIN_STATE_DIR": folder, "NUMAPIN_CONFIG": os.devnull}


@contextlib.contextmanager
def service(*options: str, build: Path = BUILD) -> Iterator[tuple[dict[str, str], int]]:
    """Yields the environment that reaches a new numapind, and its pid."""
    with embedded() as env:
        state = env.pop("NUMAPIN_STATE_DIR")
        env["NUMAPIN_SOCKET"] = f"{state}/socket"
        command = [str(build / "numapind"), "--socket", env["NUMAPIN_SOCKET"], "--state-dir", state]
        with subprocess.Popen(
            [*command, "--no-background-probe", *options], env=env, stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                while subprocess.call(
                    [build / "numapin", "status", "--json"],
                    env=env,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                ):
                    if daemon.poll() is not None:
                        sys.exit("numapind did not start")
                    time.sleep(0.02)
                yield env, daemon.pid
            finally:
                daemon.terminate()


@contextlib.contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[int]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    job = subprocess.Popen(command, env=env, process_group=0, **pipes)
    with job:
        try:
            assert job.stdout and job.stdout.readline() == b"ready\n", command
            yield job.pid
        finally:
            os.killpg(job.pid, signal.SIGKILL)


def cpu_seconds(pid: int) -> float:
    clocks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in clocks) / 1e9


def seconds_to_run(command: list[str], env: dict[str, str], quiet: bool = False) -> float:
    """Wall time from spawn to exit. The command must succeed."""
    actions = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)] * quiet
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], command, env, file_actions=actions), 0)
    elapsed = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    return elapsed


def paired_ratios(
    ours: Callable[[], float], theirs: Callable[[], float], pairs: int
) -> list[float]:
    """Ours over theirs, for pairs that take turns at going first."""
    ratios = []
    for pair in range(pairs):
        results = {side: side() for side in ((ours, theirs) if pair % 2 else (theirs, ours))}
        ratios.append(results[ours] / results[theirs])
    return ratios


def report(
    name: str,
    values: list[float],
    unit: str = "x",
    at_least: float | None = None,
    at_most: float | None = None,
) -> bool:
    """Prints the median, the quartiles and whether the target holds, and returns the last."""
    median = statistics.median(values)
    line = f"{name}: {median:.3g}{unit}"
    if len(values) > 3:
        low, _, high = statistics.quantiles(values)
        line += f" (quartiles {low:.3g} to {high:.3g}, n={len(values)})"
    for word, bound, sign in (("least", at_least, 1), ("most", at_most, -1)):
        if bound is not None:
            met = sign * median >= sign * bound
            line += f"; target at {word} {bound:g}{unit}: {'met' if met else 'MISSED'}"
            if not met:
                _missed.append(name)
    print(line, flush=True)
    return name not in _missed


def finish() -> None:
    """Exits non-zero if a target was missed."""
    sys.exit(1 if _missed else 0)
