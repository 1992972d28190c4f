#!/usr/bin/env python3
"""gunicorn and uvicorn with two workers, at one client and at four, beside counts set by hand."""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODELS = HERE.parent / "models"
if "BENCH_MODELS" not in os.environ:
    os.execve(MODELS / "run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})
sys.path.append(str(MODELS))

from benchlib import BUILD, CPUS, finish, report, take_priority  # noqa: E402
from fleet import PATIENCE, Fleet, Launcher, probed_state  # noqa: E402
from kinds import KINDS  # noqa: E402
from verdicts import NO_LAUNCHER, OURS, PERCENTILES, percentile  # noqa: E402
from workloads import post  # noqa: E402

WORKERS, CLIENTS = 2, (1, 4)
LEAD_IN, SECONDS = 1, 2
COMMANDS = {
    "gunicorn": "--bind unix:{} web:wsgi",
    "uvicorn": "--uds {} --lifespan off --log-level error web:asgi",
}


def start(stack: contextlib.ExitStack, server: str, kind: str, launcher: Launcher) -> Path:
    """Returns its socket once every worker has loaded the model."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    env = Fleet(stack, launcher, 1).env | launcher.variables
    env = {"BENCH_THREADS": "0"} | env | {"BENCH_KIND": kind, "TMPDIR": str(folder)}
    env["PYTHONPATH"] += f":{HERE}"
    words = [sys.executable, "-m", server, "--workers", str(WORKERS)]
    words += COMMANDS[server].format(folder / "socket").split()
    job = subprocess.Popen([*launcher.prefix(()), *words], env=env, process_group=0,
                           stderr=subprocess.DEVNULL)
    stack.callback(lambda: os.killpg(job.pid, signal.SIGKILL) or job.wait())
    deadline = time.monotonic() + PATIENCE
    while len(list(folder.glob("*.ready"))) < WORKERS:
        if job.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"{words} does not serve")
        time.sleep(0.1)
    return folder / "socket"


def client(socket: Path) -> list[float]:
    counted, latencies = time.monotonic() + LEAD_IN, []
    while (sent := time.monotonic()) < counted + SECONDS:
        post(socket, "/", "")
        latencies += [time.monotonic() - sent] * (sent > counted)
    return latencies


def measure(server: str, kind: str, launchers: list[Launcher], rounds: int) -> None:
    found: dict[tuple[int, str], list[float]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(max(CLIENTS), initializer=take_priority))
        sockets = {one.name: start(stack, server, kind, one) for one in launchers}
        for turn in range(rounds):
            for name in random.Random(turn).sample(list(sockets), len(sockets)):
                for clients in CLIENTS:
                    found[clients, name] += sum(pool.map(client, [sockets[name]] * clients), [])
    for clients in CLIENTS:
        for label, part in PERCENTILES.items():
            times = {name: percentile(found[clients, name], part) for name in sockets}
            ours, row = times.pop(OURS), f"{server}, {kind}, {clients} client(s), {label}"
            report(f"{row} over the best by hand", [ours / min(times.values())], at_most=1.10)
            report(f"{row} over no launcher", [ours / times[NO_LAUNCHER]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--kinds", nargs="+", default=["pytorch-libomp", "onnxruntime"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with contextlib.ExitStack() as stack:
        launchers = [
            Launcher(OURS, BUILD, probed_state(stack, BUILD)),
            Launcher(NO_LAUNCHER),
            Launcher("split", variables={"BENCH_THREADS": str(max(len(CPUS) // WORKERS, 1))}),
        ]
        for kind in options.kinds:
            KINDS[kind].install()
            for server in options.servers:
                measure(server, kind, launchers, options.rounds)
    finish()


if __name__ == "__main__":
    main()
