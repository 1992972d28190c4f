"""A cgroup with a quota of one CPU, for the benchmark's own jobs."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

JOIN = 'echo $$ >"$0" && exec "$@"'


@contextlib.contextmanager
def one_cpu() -> Iterator[list[str]]:
    """Yields a prefix that runs a command under the quota."""
    if Path("/run/systemd/system").exists():
        user = ["--user"] * (os.geteuid() != 0)
        yield ["systemd-run", *user, "--quiet", "--scope", "-p", "CPUQuota=100%", "--"]
        return

    v1 = Path("/sys/fs/cgroup/cpu")
    group = (v1 if v1.exists() else v1.parent) / f"numapin-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if v1.exists() else "cpu.max")).write_text("100000")
        yield ["sh", "-c", JOIN, str(group / "cgroup.procs")]
    finally:
        # Killed children of a job leave it a moment after their parent.
        while (group / "cgroup.procs").read_text():
            time.sleep(0.05)
        group.rmdir()
