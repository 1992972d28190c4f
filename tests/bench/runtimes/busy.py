"""Starts a job, and reads from /proc which of its threads work and where they may run."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A slice is measured in the job's own CPU time, so a loaded machine only makes it last longer.
# Short slices keep apart threads that take turns, and find those that live for one call.
SLICE_NS = 120_000_000
SLICES = 5
HOP_PARTS = 8
# For the operation that is under way at a re-pin, which keeps its threads.
OPERATION_NS = 3_000_000_000
# Of the busiest thread's gain. A thread that only hands out work stays far below it.
BUSY_SHARE = 1 / 8
PATIENCE_S = 180


class JobError(Exception):
    pass


@dataclass(frozen=True)
class Count:
    masks: list[set[int]]  # one for each busy thread
    environ: dict[str, str]  # that the job started with

    @property
    def threads(self) -> int:
        return len(self.masks)

    @property
    def cpus(self) -> set[int]:
        return set().union(*self.masks)


def tasks(pid: int) -> list[Path]:
    """The folder of each thread, in its descendants too."""
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        found += Path(f"/proc/{pid}/task").iterdir()
    for task in list(found):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in (task / "children").read_text().split():
                found += tasks(int(child))
    return found


def state(task: Path) -> str:
    try:
        return (task / "stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "X"


def threads_of(pid: int) -> dict[int, tuple[int, set[int]]]:
    """The CPU time and the mask of each thread."""
    threads = {}
    for task in tasks(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            ran = (task / "schedstat").read_text().split()[0]
            threads[int(task.name)] = int(ran), os.sched_getaffinity(int(task.name))
    return threads


class Job:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self.log = log
        self.deadline = time.monotonic() + PATIENCE_S

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def pause(self) -> None:
        time.sleep(0.02)
        if self.process.poll() is not None:
            raise JobError(f"it ended with {self.process.returncode}:\n{self.output()[-2000:]}")
        if time.monotonic() > self.deadline:
            raise JobError(f"it did too little in {PATIENCE_S} s:\n{self.output()[-2000:]}")

    def busy_masks(self, slice_ns: int) -> list[set[int]]:
        """Of the threads that work in the next slice."""
        before = {tid: ran for tid, (ran, _) in threads_of(self.process.pid).items()}
        gains: list[tuple[int, set[int]]] = []
        while sum(gain for gain, _ in gains) < slice_ns:
            self.pause()
            now = threads_of(self.process.pid)
            gains = [(ran - before.get(tid, 0), mask) for tid, (ran, mask) in now.items()]
        least = max(gain for gain, _ in gains) * BUSY_SHARE
        return [mask for gain, mask in gains if gain >= least]

    def environ(self) -> dict[str, str]:
        entries = os.fsdecode(Path(f"/proc/{self.process.pid}/environ").read_bytes()).split("\0")
        return dict(entry.partition("=")[::2] for entry in entries)

    def count(self, hops: bool) -> Count:
        """The median slice."""
        parts = HOP_PARTS if hops else 1
        slices = [self.busy_masks(SLICE_NS // parts) for _ in range(SLICES * parts)]
        return Count(sorted(slices, key=len)[len(slices) // 2], self.environ())


@contextlib.contextmanager
def start(command: list[str], env: dict[str, str], ready: str) -> Iterator[Job]:
    """Yields the job once it has printed `ready`. Launchers must exec it."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(
        command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
    ) as process:
        try:
            job = Job(process, Path(log.name))
            while ready not in job.output():
                job.pause()
            yield job
        finally:
            # Launchers give their workers sessions of their own.
            all_tasks = tasks(process.pid)
            for task in all_tasks:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(task.name), signal.SIGKILL)
            while any(state(task) not in "XZ" for task in all_tasks):
                time.sleep(0.02)
