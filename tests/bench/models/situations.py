"""Runs one workload in one steady situation, beside itself, the peers and the hand sweep."""

import contextlib
import dataclasses
from dataclasses import dataclass

import launchers
import quota
from bench import Bench, copy_state, describe, numapin
from benchlib import NUMAPIN
from comparison import Start, pairs_of, play, speed_ratio
from launchers import NO_LAUNCHER, Launcher, for_all, make_job
from slices import shuffled
from targets import OURS, TWINS
from workloads import WORKLOADS

ROUNDS = 3
RUN = [NUMAPIN, "run", "--"]


@dataclass(frozen=True)
class Situation:
    workloads: tuple[str, ...] = tuple(WORKLOADS)
    copies: int = 1
    quota: float = 0
    background: bool = False
    tune: tuple[str, ...] = ()  # the options of a tune that comes first


PROGRAMS = tuple(name for name, workload in WORKLOADS.items() if not workload.server)
SITUATIONS = {
    "alone": Situation(),
    "two": Situation(copies=2),
    "quota": Situation(quota=1),
    "fraction": Situation(("minilm-onnxruntime", "llama.cpp"), quota=1.5),
    "background": Situation(("minilm-pytorch", "llama.cpp"), background=True),
    "tuned": Situation(PROGRAMS, tune=("--goal", "latency")),
    "two-tuned": Situation(PROGRAMS, 2, tune=("--goal", "throughput", "--instances", "2")),
}


def tuned(stack: contextlib.ExitStack, bench: Bench, name: str, options: tuple[str, ...]) -> Bench:
    env, metric = copy_state(stack, bench.env), ["--metric", "rate ([0-9.]+)", "--maximize"]
    numapin(env, "tune", *metric, *options, "--", *make_job(name, []).command[2:])
    return dataclasses.replace(bench, env=env)


def contenders(names: list[str], situation: Situation) -> tuple[Launcher, Launcher, list[Launcher]]:
    """numapin, no launcher and the other peers."""
    if situation.background:
        return (
            for_all(OURS, names, RUN, background=[NUMAPIN, "run", "--background", "--"]),
            for_all(NO_LAUNCHER, names, [], background=[]),
            [for_all("nice -n 19", names, [], background=["nice", "-n", "19"])],
        )
    run = [NUMAPIN, "run", "--instances", "1", "--"] if situation.tune else RUN
    return for_all(OURS, names, run), for_all(NO_LAUNCHER, names, []), launchers.peers(names)


def run_situation(bench: Bench, name: str, situation: Situation) -> dict:
    names = [name] * situation.copies
    ours, plain, peers = contenders(names, situation)

    def start(live: list[str]) -> Start:
        with contextlib.ExitStack() as stack:
            arms = [bench.start_ours(stack, twin, ours) for twin in shuffled(list(TWINS))]
            arms += bench.start_rivals(stack, [rivals[one] for one in live])
            return play(arms, ROUNDS)

    with contextlib.ExitStack() as stack:
        if situation.tune:
            bench = tuned(stack, bench, name, situation.tune)
        if situation.quota:
            prefix, epoch = stack.enter_context(quota.limited(situation.quota))
            bench = dataclasses.replace(bench, cgroup=prefix, epoch=epoch)
        # The sweep has no batch job: by hand, the best is to stop it.
        sweep = launchers.sweep(names, bench.cores, 2 if situation.quota else len(bench.cores))
        ceiling, peer = bench.best_of(sweep), bench.best_of(peers)
        rivals = {one.name: one for one in (ceiling, peer, plain)}
        row = describe(bench.repeat(rivals, start), ceiling.name, peer.name)
    fields = ("kind", "cpus", "threads")
    return row | {"leases": [{field: lease[field] for field in fields} for lease in bench.leases]}


def compare_precisions(bench: Bench, name: str) -> dict:
    request = ["--workload", WORKLOADS[name].probe_class]
    choice = numapin(bench.env, "plan", *request, "--dtype", "auto")["placements"][0]["dtype"]
    with contextlib.ExitStack() as stack:
        arms = []
        for dtype in ("bf16", "fp32"):
            run = ["env", f"BENCH_DTYPE={dtype}", NUMAPIN, "run", *request, "--dtype", dtype, "--"]
            arms.append(bench.start_ours(stack, dtype, for_all(dtype, [name], run)))
        pairs = pairs_of(play(arms, ROUNDS), "bf16", "fp32")
    return {"probe": choice, "bf16_over_fp32": speed_ratio(pairs)}
