#!/usr/bin/env python3
"""llama-server and a PyTorch batch job on one host, each in a cgroup of its own."""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
if "BENCH_MODELS" not in os.environ:
    os.execve(HERE / "models/run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})

from following import RUN, Stage  # noqa: E402

import weights  # noqa: E402
from arm import Arm, Turn  # noqa: E402
from benchlib import embedded, finish, paired_ratios, report  # noqa: E402
from comparison import p99  # noqa: E402
from quota import cgroup  # noqa: E402
from repin import patient_service, running, use_two_cores  # noqa: E402
from workloads import SMOLLM, Serve, Setup, llama  # noqa: E402

FIRM = [*RUN, "--cores", "2", "--"]
# How the server and the batch job start. Only the first has targets.
SETUPS = {
    "--background": (FIRM, [*RUN, "--background", "--"]),
    "--background --follow none": (FIRM, [*RUN, "--background", "--follow", "none", "--"]),
    "nice -n 19": ([], ["nice", "-n", "19"]),
    "no launcher": ([], []),
}
# Seconds between bursts. Cores are lent during the longer ones, and taken back by the next burst.
GAPS = [0.1, 0.3, 1, 5, 5]
BURST_REQUESTS = 10
SETTLE, WINDOW = 0.3, 1


def start_server(stage: Stage, prefix: list[str], env: dict[str, str]) -> Serve:
    def start(command: list) -> subprocess.Popen:
        server = stage.enter_context(subprocess.Popen([*group, *prefix, *command], env=env))
        stage.callback(server.kill)
        return server

    group = stage.enter_context(cgroup())
    return llama(Setup(start=start))


def latency(serve: Serve) -> float:
    start = time.monotonic()
    serve()
    return time.monotonic() - start


def rate_beside(serve: Serve, batch: Arm, number: int) -> float:
    batch.send(number)
    for seconds in SETTLE, WINDOW:
        latencies: list[float] = []
        while sum(latencies) < seconds:
            latencies.append(latency(serve))
    return len(latencies) / sum(latencies)


def bursts_beside(serve: Serve, batch: Arm, number: int, seed: int) -> Turn:
    batch.send(number)
    turn = Turn(0, [])
    for gap in random.Random(seed).sample(GAPS, len(GAPS)):
        time.sleep(gap)
        turn.latencies += [latency(serve) for _ in range(BURST_REQUESTS)]
    return turn


def server_and_batch(stage: Stage, name: str, alone: Arm) -> None:
    judged = name == "--background"
    env, _ = stage.enter_context(patient_service())
    serve = start_server(stage, SETUPS[name][0], env)
    time.sleep(4)
    group = stage.enter_context(cgroup())
    batch = stage.start(name, [*group, *SETUPS[name][1]], env, 0)
    # The threads of a job that does not follow are counted only every few seconds.
    batch.send(signal.SIGCONT)
    time.sleep(7)
    batch.send(signal.SIGSTOP)
    stage.compare(f"{name}, server idle", batch, alone, 0.9 if judged else None)

    ratios = paired_ratios(
        lambda: rate_beside(serve, batch, signal.SIGCONT),
        lambda: rate_beside(serve, batch, signal.SIGSTOP),
        stage.rounds if judged else 4,
    )
    report(f"{name}, the server's throughput over alone", ratios, at_least=0.95 if judged else None)
    turns: dict[int, list[Turn]] = {signal.SIGCONT: [], signal.SIGSTOP: []}
    for seed in range(stage.rounds // 3 if judged else 2):
        for number, taken in turns.items():
            taken.append(bursts_beside(serve, batch, number, seed))
    ratio = p99(turns[signal.SIGCONT]) / p99(turns[signal.SIGSTOP])
    report(f"{name}, its p99 in bursts over alone", [ratio], at_most=1.25 if judged else None)


def beside_sleeper(stage: Stage) -> None:
    plain, elastic = stage.plain("no launcher"), stage.launched()
    elastic.send(signal.SIGCONT)
    stage.enter_context(running([*RUN, "--", "sh", "-c", "echo ready; exec sleep 1h"], elastic.env))
    elastic.send(signal.SIGSTOP)
    stage.compare("no option, beside sleep", elastic, plain, 0.95)


def beside_idle_server(stage: Stage) -> None:
    env, _ = stage.enter_context(patient_service())
    start_server(stage, [*RUN, "--"], env)
    batch = stage.start("numapin", [*RUN, "--"], env, 0)
    stage.compare("no option, beside an idle server", batch, stage.plain("no launcher"), 0.95)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true", help="only the rows with targets")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with embedded() as env:
        cpus = use_two_cores(env)
    weights.prepare(SMOLLM)
    for name in ["--background"] if options.no_peers else SETUPS:
        with Stage("pytorch-libomp", cpus, options.rounds) as stage:
            server_and_batch(stage, name, stage.plain("the batch job alone"))
    for runtime, measure in ("llama.cpp", beside_sleeper), ("pytorch-libomp", beside_idle_server):
        with Stage(runtime, cpus, options.rounds) as stage:
            measure(stage)
    finish()


if __name__ == "__main__":
    main()
