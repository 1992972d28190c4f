"""Runs one workload in one situation, beside the peers and the hand sweep."""

import contextlib
import json
import random
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import launchers
import quota
from arm import Arm, start_together
from benchlib import NUMAPIN, embedded, service
from comparison import Comparison, p99, play, speed_ratio
from targets import AGAINST_CEILING, AGAINST_PEER, AFTER_TUNE
from workloads import WORKLOADS

HEAT_SIZE = 4
HEAT_ROUNDS = 3
FINAL_ROUNDS = 6


@dataclass
class Bench:
    env: dict[str, str]  # embedded, on a state that holds the probe's records
    cores: list[dict]
    seconds: float
    tune: bool


def numapin(env: dict[str, str], *words: str) -> dict:
    done = subprocess.run([NUMAPIN, words[0], "--json", *words[1:]], env=env, capture_output=True)
    if done.returncode:
        sys.exit(f"numapin {words[0]} failed: {done.stderr.decode()}")
    return json.loads(done.stdout)


def job_of(name: str) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name("job.py")), name]


def copy_state(stack: contextlib.ExitStack, env: dict[str, str]) -> dict[str, str]:
    copy = stack.enter_context(embedded())
    shutil.copytree(env["NUMAPIN_STATE_DIR"], copy["NUMAPIN_STATE_DIR"], dirs_exist_ok=True)
    return copy


def tuned_state(stack: contextlib.ExitStack, bench: Bench, name: str, *options: str) -> tuple:
    env = copy_state(stack, bench.env)
    metric = ["--metric", "rate ([0-9.]+)", "--maximize"]
    result = numapin(env, "tune", *metric, *options, "--", *job_of(name))
    return env, {"best": result["best"], "trials": len(result["trials"])}


def start_ours(stack, name: str, commands: list[list[str]], state: dict[str, str]) -> Arm:
    """Each has a service of its own, and starts while nothing else runs."""
    folder = copy_state(stack, state)["NUMAPIN_STATE_DIR"]
    env, _ = stack.enter_context(service("--state-dir", folder))
    arm = stack.enter_context(contextlib.closing(Arm(name, commands, env)))
    arm.start_one_by_one()
    return arm


def hold_heats(stack, arms: list[Arm], reference: Arm, keep: Arm | None = None) -> tuple:
    """Finds the best arm. Its ratio comes from later rounds, so luck here counts for nothing."""
    best, heats = [], {}
    for first in range(0, len(arms), HEAT_SIZE):
        fresh = [stack.enter_context(contextlib.closing(a)) for a in arms[first:first + HEAT_SIZE]]
        start_together(fresh)
        heat = [Comparison(reference, arm) for arm in best + fresh]
        play(heat, HEAT_ROUNDS)
        heats |= {one.theirs.name: speed_ratio(one.pairs) for one in heat}
        best = [min(heat, key=lambda one: speed_ratio(one.pairs)).theirs]
        for one in heat:
            if one.theirs not in (best[0], keep):
                one.theirs.close()
    return best[0], heats


def describe(arm: Arm, rivals: dict[str, Comparison]) -> dict:
    leases = numapin(arm.env, "status")["leases"]
    # No launcher is a peer too, and the heats may have underrated it.
    peers = rivals["best peer"], rivals["no launcher"]
    rivals = rivals | {"best peer": min(peers, key=lambda one: speed_ratio(one.pairs))}
    return {
        "launcher": arm.name,
        "leases": [{key: lease[key] for key in ("kind", "cpus", "threads")} for lease in leases],
        "requests_per_second": statistics.median(turn.rate for turn in arm.turns),
        "p99_ms": 1000 * p99(arm.turns),
        "against": {role: one.to_json() for role, one in rivals.items()},
    }


def run_situation(bench: Bench, name: str, situation: str, tuned: dict | None) -> dict:
    job, count = job_of(name), 2 if situation == "two" else 1
    most_threads = 2 if situation == "quota" else len(bench.cores)
    with contextlib.ExitStack() as stack:
        prefix = stack.enter_context(quota.cgroup(one_cpu=True)) if situation == "quota" else []

        def ours(label: str, state: dict[str, str], *options: str) -> Arm:
            command = [*prefix, NUMAPIN, "run", *options, "--", *job]
            return start_ours(stack, label, [command] * count, state)

        def others(launches: dict[str, launchers.Commands]) -> list[Arm]:
            return [
                Arm(label, [prefix + c for c in commands], bench.env, count // len(commands))
                for label, commands in launches.items()
            ]

        ways: dict[str, tuple] = {"run": (bench.env,)}
        if count > 1:
            ways["run --cores"] = (bench.env, "--cores", str(len(bench.cores) // count))
        if tuned:
            ways["tuned"] = (tuned, "--instances", "1")
        # Any fixed order could favour one of them in every workload.
        started = {way: ours(way, *ways[way]) for way in random.sample(list(ways), len(ways))}
        arms = [started[way] for way in ways]
        peers = others(launchers.peers(job, count, bool(WORKLOADS[name].probe_class)))
        peer, peer_heats = hold_heats(stack, peers, arms[0], keep=peers[0])
        sweep = others(launchers.sweep(job, count, bench.cores, most_threads))
        ceiling, sweep_heats = hold_heats(stack, sweep, arms[0])

        finals = {
            arm: {
                "ceiling": Comparison(
                    arm, ceiling, AFTER_TUNE if arm.name == "tuned" else AGAINST_CEILING
                ),
                "best peer": Comparison(arm, peer, AGAINST_PEER),
                "no launcher": Comparison(arm, peers[0], AGAINST_PEER),
            }
            for arm in arms
        }
        comparisons = [one for rivals in finals.values() for one in rivals.values()]
        play(comparisons, FINAL_ROUNDS, bench.seconds)
        return {
            "situation": situation,
            "heats": peer_heats | sweep_heats,
            "rows": [describe(arm, rivals) for arm, rivals in finals.items()],
        }


def compare_precisions(bench: Bench, name: str) -> dict:
    request = ["--workload", WORKLOADS[name].probe_class]
    choice = numapin(bench.env, "plan", *request, "--dtype", "auto")["placements"][0]["dtype"]
    with contextlib.ExitStack() as stack:
        arms = []
        for dtype in ("bf16", "fp32"):
            run = ["env", f"BENCH_DTYPE={dtype}", NUMAPIN, "run", *request, "--dtype", dtype, "--"]
            arms.append(start_ours(stack, dtype, [run + job_of(name)], bench.env))
        comparison = Comparison(*arms)
        play([comparison], HEAT_ROUNDS)
        return {"probe": choice, "bf16_over_fp32": comparison.estimate(speed_ratio)}


def run_workload(bench: Bench, name: str, situations: list[str]) -> dict:
    workload, result = WORKLOADS[name], {"situations": [], "tune": {}}
    with contextlib.ExitStack() as stack:
        states = {}
        for situation in situations:
            if situation == "precision":
                if workload.probe_class and workload.dtype == "fp32":
                    result["precision"] = compare_precisions(bench, name)
                continue
            goal = "throughput" if situation == "two" else "latency"
            if bench.tune and goal not in states:
                options = ["--goal", goal] + ["--instances", "2"] * (situation == "two")
                states[goal], result["tune"][goal] = tuned_state(stack, bench, name, *options)
            print(f"{name}: {situation}", file=sys.stderr, flush=True)
            result["situations"].append(run_situation(bench, name, situation, states.get(goal)))
    return result
