"""One start of a situation's jobs under one launcher. They are stopped between their turns."""

import array
import bisect
import collections
import contextlib
import fcntl
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

# A turn begins with a lead-in that is not counted. numapind needs a longer one: between turns it
# has found its own jobs idle, and has taken the other launchers' jobs for strangers.
LEAD_IN, SERVICE_LEAD_IN = 0.2, 1
TURN_SECONDS = 1
PATIENCE = 900


@dataclass
class Turn:
    rate: float
    latencies: list[float]


@dataclass(eq=False)
class Job:
    command: list[str]
    workload: str = ""
    loops: int = 1  # each sends requests back to back, and keeps a log
    counted: bool = True

    def start(self, env: dict[str, str]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="numapin-bench-")
        self.folder = Path(self.scratch.name)
        self.gate = open(self.folder / "gate", "w")
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                self.command,
                env=env | {"BENCH_LOG": str(self.folder), "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # A session of its own would get a scheduler group of its own.
                process_group=0,
            )
        self.groups = {self.process.pid}

    def logs(self) -> list[array.array]:
        return [array.array("d", path.read_bytes()) for path in self.folder.glob("*.times")]

    def served_since(self, moment: float) -> bool:
        if self.process.poll() is not None:
            sys.exit(f"{self.command} has ended:\n{(self.folder / 'output').read_text()}")
        if time.monotonic() > moment + PATIENCE:
            sys.exit(f"{self.command} served no request in {PATIENCE} s")
        logs = self.logs()
        return len(logs) == self.loops and all(log and log[-1] > moment for log in logs)

    def wait_past(self, moment: float) -> None:
        time.sleep(max(moment - time.monotonic(), 0))
        while not self.served_since(moment):
            time.sleep(0.02)

    def find_groups(self) -> None:
        """run_cpu puts each of its children in a process group of its own."""
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                self.groups.add(os.getpgid(child.pid))

    def send(self, number: int) -> None:
        for group in self.groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, number)

    def set_idle(self, idle: bool) -> None:
        fcntl.flock(self.gate, fcntl.LOCK_EX if idle else fcntl.LOCK_UN)
        self.counted = not idle

    def close(self) -> None:
        self.find_groups()
        self.send(signal.SIGKILL)
        self.process.wait()
        self.gate.close()
        self.scratch.cleanup()


class Arm:
    def __init__(self, name: str, env: dict[str, str], lead_in: float = LEAD_IN) -> None:
        self.name, self.env, self.lead_in = name, env, lead_in
        self.jobs: list[Job] = []

    def start(self, job: Job) -> None:
        job.start(self.env)
        self.jobs.append(job)

    def start_and_wait(self, job: Job) -> None:
        self.start(job)
        job.wait_past(time.monotonic())
        job.find_groups()

    def end(self, job: Job) -> None:
        self.jobs.remove(job)
        job.close()

    def counted(self) -> list[Job]:
        return [job for job in self.jobs if job.counted]

    def wait_past(self, moment: float) -> None:
        for job in self.counted():
            job.wait_past(moment)

    def send(self, number: int) -> None:
        for job in self.jobs:
            job.send(number)

    def resume(self) -> None:
        """Returns when the requests that were stopped have ended."""
        resumed = time.monotonic()
        self.send(signal.SIGCONT)
        time.sleep(self.lead_in)
        self.wait_past(resumed)

    def served_since(self, moment: float) -> bool:
        return all(job.served_since(moment) for job in self.counted())

    def turn(self, start: float, seconds: float, clock: Callable[[float], float] = float) -> Turn:
        """Copies of a workload add up. Different ones give a geometric mean, so none can starve."""
        rates: dict[str, float] = collections.defaultdict(float)
        latencies = []
        for job in self.counted():
            for moments in job.logs():
                log = list(map(clock, moments))
                first, last = (requests_done(log, moment) for moment in (start, start + seconds))
                rates[job.workload] += (last - first) / seconds
                ended = range(int(first), min(int(last) + 1, len(log) - 1))
                latencies += [log[i + 1] - log[i] for i in ended]
        return Turn(statistics.geometric_mean(rates.values()), latencies)

    def measure_and_stop(self, seconds: float) -> Turn:
        start = time.monotonic()
        self.wait_past(start + seconds)
        self.send(signal.SIGSTOP)
        return self.turn(start, seconds)

    def take_turn(self, seconds: float) -> Turn:
        self.resume()
        return self.measure_and_stop(seconds)

    def close(self) -> None:
        while self.jobs:
            self.end(self.jobs[-1])


def requests_done(log: list[float], moment: float) -> float:
    """With the share of the one that was under way, so that slow requests count rightly too."""
    i = bisect.bisect_right(log, moment) - 1
    return i if i == len(log) - 1 else i + (moment - log[i]) / (log[i + 1] - log[i])


def stop_when_loaded(arms: list[Arm]) -> None:
    began, loading = time.monotonic(), {job for arm in arms for job in arm.jobs}
    while loading:
        time.sleep(0.05)
        for job in [job for job in loading if job.served_since(began)]:
            job.find_groups()
            job.send(signal.SIGSTOP)
            loading.remove(job)
