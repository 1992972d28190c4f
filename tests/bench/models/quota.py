"""Cgroups with the CPU controller, for the benchmark's own jobs."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

JOIN = 'echo $$ >"$0" && exec "$@"'


@contextlib.contextmanager
def cgroup(one_cpu: bool) -> Iterator[list[str]]:
    """Yields a prefix that runs a command in a new one, which may have a quota of one CPU."""
    if Path("/run/systemd/system").exists():
        user = ["--user"] * (os.geteuid() != 0)
        setting = "CPUQuota=100%" if one_cpu else "CPUWeight=100"
        yield ["systemd-run", *user, "--quiet", "--scope", "-p", setting, "--"]
        return

    v1 = Path("/sys/fs/cgroup/cpu")
    group = Path(tempfile.mkdtemp(prefix="numapin-bench-", dir=v1 if v1.exists() else v1.parent))
    try:
        if one_cpu:
            (group / ("cpu.cfs_quota_us" if v1.exists() else "cpu.max")).write_text("100000")
        yield ["sh", "-c", JOIN, str(group / "cgroup.procs")]
    finally:
        # Killed children of a job leave it a moment after their parent.
        while (group / "cgroup.procs").read_text():
            time.sleep(0.05)
        group.rmdir()
