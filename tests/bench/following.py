#!/usr/bin/env python3
"""Real runtimes whose lease is shrunk and grown again, and what the preload costs an import.

The runtimes and their models are those of models/run and runtimes/, installed on first use.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
if "BENCH_MODELS" not in os.environ:
    os.execve(HERE / "models/run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})
sys.path.append(str(HERE / "models"))

import environments  # noqa: E402
import weights  # noqa: E402
from arm import Arm, Job, stop_when_loaded  # noqa: E402
from benchlib import NUMAPIN, embedded, finish, paired_ratios, report, seconds_to_run  # noqa: E402
from busy import threads_of  # noqa: E402
from comparison import pairs_of, play  # noqa: E402
from repin import numapin, patient_service, use_two_cores  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

RUN = [NUMAPIN, "run", "--no-probe"]
# The workload, and the environment that it needs beside that of models/run.
RUNTIMES = {
    "llama.cpp": ("llama.cpp", None),
    "ollama": ("ollama", environments.OLLAMA),
    "pytorch-libomp": ("minilm-pytorch", None),
    "pytorch-libgomp": ("minilm-pytorch", environments.POOLS),
    "onnxruntime": ("minilm-onnxruntime", None),
    "openvino": ("minilm-openvino", None),
}
TURN_SECONDS = 0.5
SAMPLE_SECONDS = 0.02
WATCH_SECONDS = 10


class Stage(contextlib.ExitStack):
    """The arms of one runtime, which are all stopped but the one whose turn it is."""

    def __init__(self, runtime: str, cpus: list[int], rounds: int) -> None:
        super().__init__()
        workload, environment = RUNTIMES[runtime]
        weights.prepare(WORKLOADS[workload].model)
        self.runtime, self.rounds, self.python = runtime, rounds, sys.executable
        if environment:
            environment.install()
            self.python = str(environment.prefix / "bin/python")
            os.environ["BENCH_OLLAMA"] = str(environment.prefix)
        self.job = [self.python, str(HERE / "models/job.py"), workload]
        self.kept, self.given = map(str, cpus)

    def start(self, name: str, prefix: list[str], env: dict[str, str], threads: int) -> Arm:
        arm = Arm(name, env | {"BENCH_THREADS": str(threads)})
        self.enter_context(contextlib.closing(arm)).start(Job(prefix + self.job))
        stop_when_loaded([arm])
        return arm

    def plain(self, name: str, *prefix: str, threads: int = 0) -> Arm:
        return self.start(name, list(prefix), self.enter_context(embedded()), threads)

    def launched(self, *options: str, threads: int = 0) -> Arm:
        env, _ = self.enter_context(patient_service())
        return self.start("numapin", [*RUN, *options, "--"], env, threads)

    def shrink(self, arm: Arm) -> str:
        reply = numapin(arm.env, "reserve", "--on-cpus", self.given, "--ttl", "1h")
        return reply["placements"][0]["lease"]

    def regrow(self, arm: Arm, neighbour: str) -> None:
        subprocess.run([NUMAPIN, "release", neighbour], env=arm.env, check=True)
        while numapin(arm.env, "status")["leases"][0]["cores"] < 2:
            time.sleep(0.1)

    def compare(self, title: str, ours: Arm, theirs: Arm, at_least: float | None) -> None:
        start = play([ours, theirs], self.rounds if at_least else 3, TURN_SECONDS)
        ratios = [a.rate / b.rate for a, b in pairs_of(start, ours.name, theirs.name)]
        report(f"{self.runtime}, {title}, over {theirs.name}", ratios, at_least=at_least)


def working_threads(pid: int) -> int:
    """Those that gain an eighth of the busiest one's CPU time. One that only naps is none."""
    before = threads_of(pid)
    time.sleep(SAMPLE_SECONDS)
    gains = [ran - before.get(tid, (0,))[0] for tid, (ran, _) in threads_of(pid).items()]
    return sum(gain > max(gains) / 8 for gain in gains)


def time_to_follow(stage: Stage, arm: Arm) -> tuple[float, str]:
    """From the call that shrinks it, to the start of the first sample with one working thread."""
    arm.send(signal.SIGCONT)
    arm.wait_past(time.monotonic() + 0.3)
    began = time.monotonic()
    neighbour = stage.shrink(arm)
    followed = time.monotonic()
    while working_threads(arm.jobs[0].process.pid) > 1 and followed < began + WATCH_SECONDS:
        followed = time.monotonic()
    arm.send(signal.SIGSTOP)
    return 1000 * (followed - began), neighbour


def measure(stage: Stage) -> None:
    plain, elastic = stage.plain("no launcher"), stage.launched()
    stage.compare("unshrunk", elastic, plain, 0.97)
    delay, neighbour = time_to_follow(stage, elastic)
    report(f"{stage.runtime}, the new count in force after", [delay], " ms", at_most=100)
    one = stage.plain("one thread on one core", "taskset", "-c", stage.kept, threads=1)
    stage.compare("shrunk from 2 to 1", elastic, one, 0.95)
    stage.regrow(elastic, neighbour)
    stage.compare("regrown", elastic, plain, 0.97)

    crowded = stage.launched("--cores", "2", "--threads", "8", threads=8)
    pid = crowded.jobs[0].process.pid
    numapin(crowded.env, "repin", str(pid), "--threads", "2", "--force")
    stage.compare("shrunk from 8 to 2", crowded, plain, 0.95)
    fixed = stage.launched("--follow", "none")
    stage.shrink(fixed)
    stage.compare("--follow none, shrunk from 2 to 1", fixed, one, None)


def measure_import(stage: Stage) -> None:
    env, _ = stage.enter_context(patient_service())
    job = [stage.python, "-c", "import torch"]
    env["PYTHONPYCACHEPREFIX"] = str(environments.CACHE / "bytecode")
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    ours, plain = (partial(seconds_to_run, words, env) for words in ([*RUN, "--", *job], job))
    plain()
    ratios = paired_ratios(ours, plain, stage.rounds)
    report(f"{stage.runtime}, import torch, over no launcher", ratios, at_most=1.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=list(RUNTIMES))
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with embedded() as env:
        cpus = use_two_cores(env)
    for runtime in options.runtimes:
        with Stage(runtime, cpus, options.rounds) as stage:
            measure(stage)
            if runtime.startswith("pytorch"):
                measure_import(stage)
    finish()


if __name__ == "__main__":
    main()
