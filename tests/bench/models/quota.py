"""Cgroups with the CPU controller, for the benchmark's own jobs. They take root."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

JOIN = 'echo $$ >"$0" && exec "$@"'
PERIOD_US = 100_000
V1 = Path("/sys/fs/cgroup/cpu")


@contextlib.contextmanager
def cgroup() -> Iterator[list[str]]:
    """Yields a prefix that runs a command in a new one."""
    group = Path(tempfile.mkdtemp(prefix="numapin-bench-", dir=V1 if V1.exists() else V1.parent))
    try:
        yield ["sh", "-c", JOIN, str(group / "cgroup.procs")]
    finally:
        # Killed children of a job leave it a moment after their parent.
        while (group / "cgroup.procs").read_text():
            time.sleep(0.05)
        group.rmdir()


def next_period(group: Path) -> float:
    def count() -> str:
        words = (group / "cpu.stat").read_text().split()
        return words[words.index("nr_periods") + 1]

    before = count()
    while count() == before:
        pass
    return time.monotonic()


@contextlib.contextmanager
def limited(cpus: float) -> Iterator[tuple[list[str], float]]:
    """The same with a quota. It also yields a moment at which a period began."""
    with cgroup() as prefix:
        group = Path(prefix[-1]).parent
        (group / ("cpu.cfs_quota_us" if V1.exists() else "cpu.max")).write_text(
            str(round(cpus * PERIOD_US))
        )
        # Periods are counted only while something runs.
        with subprocess.Popen([*prefix, "yes"], stdout=subprocess.DEVNULL) as busy:
            epoch = [next_period(group) for _ in range(3)][-1]
            busy.kill()
        yield prefix, epoch
