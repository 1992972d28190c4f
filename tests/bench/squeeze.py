#!/usr/bin/env python3
"""Real runtimes in an elastic lease of two cores that is shrunk to one.

The runtimes and their models are those of models/run, which installs them on first use.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

MODELS = Path(__file__).resolve().with_name("models")
if "BENCH_MODELS" not in os.environ:
    os.execve(MODELS / "run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})
sys.path.append(str(MODELS))

import weights  # noqa: E402
from arm import Arm, start_together  # noqa: E402
from benchlib import NUMAPIN, embedded, finish, report  # noqa: E402
from comparison import Comparison, play  # noqa: E402
from repin import add_bounds_option, numapin, patient_service, use_two_cores  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

ROUNDS = 6
RUN = [NUMAPIN, "run", "--no-probe", "--"]


class Stage(contextlib.ExitStack):
    """The arms of one comparison, which are all stopped but the one whose turn it is."""

    def __init__(self, workload: str, cpus: list[int]) -> None:
        super().__init__()
        self.job = [sys.executable, str(MODELS / "job.py"), workload]
        self.kept, self.given = map(str, cpus)

    def arm(self, name: str, commands: list[list[str]], env: dict[str, str]) -> Arm:
        return self.enter_context(contextlib.closing(Arm(name, commands, env)))

    def plain(self, name: str, count: int = 1, *prefix: str) -> Arm:
        arm = self.arm(name, [[*prefix, *self.job]] * count, self.enter_context(embedded()))
        start_together([arm])
        return arm

    def one_thread(self) -> Arm:
        return self.plain("one thread", 1, "env", "BENCH_THREADS=1", "taskset", "-c", self.kept)

    def elastic(self, name: str, count: int, settings: dict[str, str]) -> Arm:
        env, _ = self.enter_context(patient_service())
        arm = self.arm(name, [RUN + self.job] * count, env | settings)
        arm.start_one_by_one()
        return arm

    def shrink(self, arm: Arm) -> None:
        numapin(arm.env, "reserve", "--on-cpus", self.given, "--ttl", "5m")

    def squeeze_by_taskset(self, arm: Arm) -> None:
        for pid in subprocess.check_output(["pgrep", "-g", str(arm.processes[0].pid)]).split():
            subprocess.run(["taskset", "-apc", self.kept, pid], capture_output=True, check=True)


def compare(title: str, ours: list[Arm], theirs: Arm, at_least: float | None = None) -> None:
    comparisons = [Comparison(arm, theirs) for arm in ours]
    play(comparisons, ROUNDS)
    for one in comparisons:
        ratios = [first.rate / second.rate for first, second in one.pairs]
        report(f"{title.format(one.ours.name)}, over {theirs.name}", ratios, at_least=at_least)


def measure(workload: str, cpus: list[int], variants: list[str]) -> None:
    settings = {"numapin": {}} | {variant: dict([variant.split("=")]) for variant in variants}
    with Stage(workload, cpus) as stage:
        arms = [stage.elastic(name, 1, variables) for name, variables in settings.items()]
        plain = stage.plain("no launcher")
        compare(workload + ", {}, unshrunk", arms, plain)
        for arm in arms:
            stage.shrink(arm)
        stage.squeeze_by_taskset(plain)
        plain.name = "taskset -a -p"
        compare(workload + ", {}, shrunk to one core", [*arms, plain], stage.one_thread())
    with Stage(workload, cpus) as stage:
        both = stage.elastic("numapin", 2, {})
        compare(workload + ", {}, two jobs", [both], stage.plain("no launcher", 2), at_least=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = ["minilm-pytorch", "minilm-onnxruntime", "llama.cpp"]
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=defaults)
    add_bounds_option(parser)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with embedded() as env:
        cpus = use_two_cores(env)
    for workload in options.workloads:
        weights.prepare(WORKLOADS[workload].model)
        measure(workload, cpus, options.bounds)
    finish()


if __name__ == "__main__":
    main()
