#!/usr/bin/env python3
"""What 1,000 idle, slow and half-written connections cost another user's launch."""

import contextlib
import os
import resource
import signal
import socket
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchlib import NUMAPIN, finish, paired_ratios, report, seconds_to_run, service

CALL = b'{"method":"io.numapin.Manager.GetStatus","oneway":true}\0'
CONNECTIONS = 1000
NOBODY = 65534


def loiter(path: str, ready: int) -> None:
    """A third each stay idle, stop in mid-call, and send ten bytes a second one by one."""
    if os.geteuid() == 0:
        os.setuid(NOBODY)
    links = [socket.socket(socket.AF_UNIX) for _ in range(CONNECTIONS)]
    for link in links:
        link.connect(path)
    for link in links[1::3]:
        link.send(CALL[:20])
    os.write(ready, b"!")
    slow = links[2::3]
    while True:
        for byte in CALL:
            for tenth in range(10):
                for link in slow[tenth::10]:
                    link.send(bytes([byte]))
                time.sleep(0.01)


@contextlib.contextmanager
def crowd(path: str) -> Iterator[None]:
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        try:
            loiter(path, writer)
        finally:
            os._exit(1)
    os.close(writer)
    try:
        assert os.read(reader, 1), "the crowd could not connect"
        yield
    finally:
        os.close(reader)
        os.kill(pid, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(pid, 0)[1]), "the service dropped the crowd"


def launch_time(env: dict[str, str], crowded: bool) -> float:
    command = [NUMAPIN, "run", "--no-probe", "--", "/bin/true"]
    with crowd(env["NUMAPIN_SOCKET"]) if crowded else contextlib.nullcontext():
        return statistics.median(seconds_to_run(command, env) for _ in range(200))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    settings = os.memfd_create("settings")
    os.write(settings, f"[limits]\nmax-connections = {CONNECTIONS}\n".encode())
    with service("--config", f"/proc/{os.getpid()}/fd/{settings}") as (env, _):
        Path(env["NUMAPIN_SOCKET"]).parent.chmod(0o755)
        timed = partial(launch_time, env)
        ratios = paired_ratios(partial(timed, True), partial(timed, False), 11)
    whose = "another user's" if os.geteuid() == 0 else "the same user's"
    report(f"a launch beside {whose} {CONNECTIONS} connections, over alone", ratios, at_most=2)
    finish()


if __name__ == "__main__":
    main()
