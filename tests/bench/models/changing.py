"""A host on which three jobs come, idle, wake and go, in an order drawn from a seed.

numapin lives through the trace, and each phase's time to adapt counts against it. The ceiling is
the best placement by hand of the jobs that are busy in a phase, in force from its first moment.
"""

import contextlib
import random

import launchers
from arm import Arm
from bench import Bench, describe
from comparison import Round, Start, pairs_of, speed_ratio
from launchers import NO_LAUNCHER, Launcher, for_all, make_job
from situations import RUN
from slices import shuffled
from targets import OURS, TWINS

JOBS = ("minilm-pytorch", "llama.cpp", "minilm-onnxruntime")
LIFE = ("comes", "idles", "wakes", "goes")
CEILING = "the best by hand in each phase"
PHASE_SECONDS = 6
RIVAL_SECONDS = 2
Busy = tuple[str, ...]
Phase = tuple[str, str, Busy]  # a job, what it does, and the jobs that are then busy


def draw_trace(seed: int) -> list[Phase]:
    """One in which some job is always busy, and at some time all are."""
    draw = random.Random(seed)
    while True:
        lives, busy, trace = {name: iter(LIFE) for name in JOBS}, set(), []
        for name in draw.sample(JOBS * len(LIFE), len(JOBS) * len(LIFE))[:-1]:
            busy ^= {name}
            trace.append((name, next(lives[name]), tuple(sorted(busy))))
        if {len(phase[2]) for phase in trace} == set(range(1, len(JOBS) + 1)):
            return trace


def change(arm: Arm, name: str, event: str) -> None:
    if event == "comes":
        arm.start_and_wait(make_job(name, RUN))
        return
    job = next(job for job in arm.jobs if job.workload == name)
    if event == "goes":
        arm.end(job)
    else:
        job.set_idle(event == "idles")


def play_phase(twins: list[Arm], rivals: list[Arm], phase: Phase) -> Round:
    turns = {}
    for arm in shuffled(twins + rivals):
        if arm in rivals:
            turns[arm.name] = arm.take_turn(RIVAL_SECONDS)
            continue
        arm.resume()
        change(arm, *phase[:2])
        turns[arm.name] = arm.measure_and_stop(PHASE_SECONDS)
    return turns


def run_trace(bench: Bench, seed: int) -> dict:
    trace = draw_trace(seed)
    best: dict[Busy, Launcher] = {
        busy: bench.best_of(launchers.sweep(list(busy), bench.cores, len(bench.cores)))
        for busy in dict.fromkeys(phase[2] for phase in trace)
    }

    def rivals_of(busy: Busy, live: list[str]) -> list[Launcher]:
        ceiling = Launcher(CEILING, best[busy].jobs, best[busy].threads)
        return [one for one in (ceiling, for_all(NO_LAUNCHER, list(busy), [])) if one.name in live]

    def start(live: list[str]) -> Start:
        with contextlib.ExitStack() as stack:
            twins = [bench.with_service(stack, name) for name in TWINS]
            rivals = {busy: bench.start_rivals(stack, rivals_of(busy, live)) for busy in best}
            return [play_phase(twins, rivals[phase[2]], phase) for phase in trace]

    starts = bench.repeat([CEILING, NO_LAUNCHER], start)
    over_ceiling = [pairs for start in starts if (pairs := pairs_of(start, OURS, CEILING))]
    phases = [
        {
            "event": f"{name} {event}",
            "ceiling": best[busy].name,
            "over_ceiling": speed_ratio(list(pairs)),
        }
        for (name, event, busy), pairs in zip(trace, zip(*over_ceiling))
    ]
    return describe(starts, CEILING) | {"seed": seed, "phases": phases}
