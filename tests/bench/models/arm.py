"""One way of launching a situation's jobs. They load once, and are stopped between their turns."""

import array
import bisect
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

# Whole periods of a CPU quota.
SETTLE, WINDOW = 0.1, 0.5
PATIENCE = 900


@dataclass
class Turn:
    rate: float
    latencies: list[float]


@dataclass(eq=False)
class Arm:
    name: str
    commands: list[list[str]]
    env: dict[str, str]
    jobs_each: int = 1
    turns: list[Turn] = field(default_factory=list)
    processes: list[subprocess.Popen] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="numapin-bench-")
        self.folder = Path(self.scratch.name)

    def start_next(self) -> None:
        with open(self.folder / "output", "a") as output:
            self.processes.append(
                subprocess.Popen(
                    self.commands[len(self.processes)],
                    env=self.env | {"BENCH_LOG": str(self.folder), "TMPDIR": str(self.folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    # A session of its own would get a scheduler group of its own.
                    process_group=0,
                )
            )

    def logs(self) -> list[array.array]:
        return [array.array("d", path.read_bytes()) for path in self.folder.glob("*.times")]

    def served_since(self, moment: float) -> bool:
        """Whether each job that was started has ended a request since then."""
        if any(process.poll() is not None for process in self.processes):
            sys.exit(f"{self.name} has ended:\n{(self.folder / 'output').read_text()}")
        logs = self.logs()
        return len(logs) == len(self.processes) * self.jobs_each and all(
            log and log[-1] > moment for log in logs
        )

    def wait_past(self, moment: float) -> None:
        time.sleep(max(moment - time.monotonic(), 0))
        while not self.served_since(moment):
            if time.monotonic() > moment + PATIENCE:
                sys.exit(f"{self.name} served no request in {PATIENCE} s")
            time.sleep(0.02)

    def send(self, number: int) -> None:
        # run_cpu puts each job in a group of its own, which the job's log names.
        jobs = {int(path.stem) for path in self.folder.glob("*.times")}
        for group in jobs | {process.pid for process in self.processes}:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, number)

    def start_one_by_one(self) -> None:
        """Each job comes when the one before it is at work."""
        for _ in self.commands:
            self.start_next()
            self.wait_past(time.monotonic())
        self.send(signal.SIGSTOP)

    def take_turn(self) -> Turn:
        resumed = time.monotonic()
        self.send(signal.SIGCONT)
        self.wait_past(resumed)
        start = max(time.monotonic(), resumed + SETTLE)
        self.wait_past(start + WINDOW)
        self.send(signal.SIGSTOP)

        turn = Turn(0, [])
        for log in self.logs():
            first, last = (requests_done(log, moment) for moment in (start, start + WINDOW))
            turn.rate += (last - first) / WINDOW
            turn.latencies += [log[i + 1] - log[i] for i in range(int(first), int(last) + 1)]
        self.turns.append(turn)
        return turn

    def close(self) -> None:
        self.send(signal.SIGKILL)
        while self.processes:
            self.processes.pop().wait()
        self.scratch.cleanup()


def requests_done(log: array.array, moment: float) -> float:
    """With the share of the one that was under way, so that slow requests count rightly too."""
    i = bisect.bisect_right(log, moment) - 1
    return i + (moment - log[i]) / (log[i + 1] - log[i])


def start_together(arms: list[Arm]) -> None:
    began, loading = time.monotonic(), set(arms)
    for arm in arms:
        for _ in arm.commands:
            arm.start_next()
    while loading:
        if time.monotonic() > began + PATIENCE:
            sys.exit(f"not loaded in {PATIENCE} s: {[arm.name for arm in loading]}")
        time.sleep(0.1)
        for arm in [arm for arm in loading if arm.served_since(began)]:
            arm.send(signal.SIGSTOP)
            loading.remove(arm)
