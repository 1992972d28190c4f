#!/usr/bin/env python3
"""A long queue without the service, and the service's answers on a host with many processes."""

import contextlib
import signal
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from benchlib import BUILD, CPUS, NUMAPIN, embedded, finish, paired_ratios, report, service
from queries import Client, encode

Env = dict[str, str]

WAITERS = 100
IDLE_PROCESSES = 3000
THREADS = 2000
ROUNDS = 5
ROUND_SECONDS = 4
TWO_CPUS = ",".join(map(str, CPUS[:2]))


def seconds_to_drain(env: Env) -> float:
    command = ["taskset", "-c", TWO_CPUS, NUMAPIN, "run", "--cores", "1", "--if-full=wait"]
    started = time.perf_counter()
    jobs = [
        subprocess.Popen([*command, "--", "sleep", ".02"], env=env, stderr=subprocess.DEVNULL)
        for _ in range(WAITERS)
    ]
    assert not any([job.wait() for job in jobs]), "a job failed"
    return time.perf_counter() - started


def queueing() -> None:
    with embedded() as alone, service("--config", "/dev/null") as (served, _):
        ratios = paired_ratios(
            partial(seconds_to_drain, alone), partial(seconds_to_drain, served), ROUNDS
        )
    report(f"{WAITERS} waiting jobs embedded, over with the service", ratios, at_most=3)


@contextlib.contextmanager
def processes(command: list[str], count: int, env: Env) -> Iterator[None]:
    """Each leads a session, which makes it a possible orphan: the costly kind."""
    started = []
    try:
        for _ in range(count):
            quiet = subprocess.DEVNULL
            started.append(subprocess.Popen(command, env=env, stdout=quiet, start_new_session=True))
        yield
    finally:
        for process in started:
            process.kill()
        for process in started:
            process.wait()


def slowest_answer(client: Client, seconds: float) -> float:
    """In milliseconds, of one call after the other."""
    call, slowest, end = encode("org.varlink.service.GetInfo"), 0.0, time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        client.sendall(call)
        while not client.recv(4096).endswith(b"\0"):
            pass
        slowest = max(slowest, time.monotonic() - started)
        time.sleep(0.0005)
    return 1000 * slowest


def answering() -> None:
    restless = [str(BUILD / "tests/cli/programs/restless"), "--idle", str(THREADS - 1)]
    run = ["taskset", "-c", TWO_CPUS, NUMAPIN, "run", "--no-probe"]
    slowest: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        with contextlib.ExitStack() as stack:
            env, daemon = stack.enter_context(service())
            client = stack.enter_context(Client(env["NUMAPIN_SOCKET"]))

            def measure(what: str, command: list[str], seconds: float) -> None:
                stack.enter_context(processes(command, 1, env))
                slowest.setdefault(what, []).append(slowest_answer(client, seconds))

            stack.enter_context(processes(["sleep", "600"], IDLE_PROCESSES, env))
            measure("is watched", [*run, "--", *restless], ROUND_SECONDS)
            measure("is shrunk and grows", [*run, "--cores", "1", "--", "true"], ROUND_SECONDS)
            reload = ["kill", f"-{signal.SIGHUP:d}", str(daemon)]
            measure("sees a reload", reload, 1)
    for what, values in slowest.items():
        # A move is one step, for which others wait: its time grows with the job's threads.
        target = None if "shrunk" in what else 20
        name = f"the slowest GetInfo beside {IDLE_PROCESSES:,} processes, as a job of {THREADS:,}"
        report(f"{name} threads {what}", values, " ms", at_most=target)


def main() -> None:
    queueing()
    answering()
    finish()


if __name__ == "__main__":
    main()
