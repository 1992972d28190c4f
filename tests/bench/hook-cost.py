#!/usr/bin/env python3
"""What the hooks cost a model of many small operations, beside ten idle neighbours.

The baseline has no hooks, and a service of its own with no neighbours: beside them it might be
given fewer threads, which would hide the cost.
"""

import argparse
import contextlib
import os
import signal
import statistics
import sys
import time
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
if "BENCH_MODELS" not in os.environ:
    os.execve(HERE / "models/run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})
sys.path += [str(HERE / "traffic"), str(HERE / "models")]

from benchlib import BUILD, finish, paired_ratios, report  # noqa: E402
from fleet import IDLE_SECONDS, Fleet, Launcher, Server, probed_state  # noqa: E402
from kinds import KINDS, SMALL_OPERATIONS  # noqa: E402

RUNTIMES = ["pytorch-libgomp", "pytorch-libomp", "onnxruntime"]
NEIGHBOUR, NEIGHBOURS = "small-onnxruntime", 10
DEFAULT_SPIN = {"GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}
# The lead-in outlasts the other side's spinning. Both are short, so that no side is taken for idle.
LEAD_IN, WINDOW = 0.25, 0.25


def take_turn(server: Server, turns: list[dict[str, float]]) -> float:
    turns.append(server.flat_out(LEAD_IN, WINDOW))
    return turns[-1]["rate"]


def describe(turns: list[dict[str, float]]) -> str:
    rate, cpus = (statistics.median(turn[key] for turn in turns) for key in ("rate", "busy_cpus"))
    return f"{1e6 / rate / SMALL_OPERATIONS:.1f} us an operation on {cpus:.1f} CPUs"


def measure(runtime: str, state: Path, pairs: int) -> None:
    kind = f"small-{runtime}"
    KINDS[kind].install()
    with contextlib.ExitStack() as stack:
        hooked = Fleet(stack, Launcher("hooked", BUILD, state), NEIGHBOURS + 1)
        for neighbour in [hooked.start(NEIGHBOUR) for _ in range(NEIGHBOURS)]:
            neighbour.wait_until_ready()
        time.sleep(IDLE_SECONDS)
        unhooked = Launcher("unhooked", BUILD, state, ("--follow", "none"), DEFAULT_SPIN)
        turns: dict[Server, list[dict[str, float]]] = {}
        for fleet in Fleet(stack, unhooked, 1), hooked:
            server = fleet.start(kind)
            server.wait_until_ready()
            turns[server] = []
        # Time for the service to give it the neighbours' cores.
        hooked.servers[-1].flat_out(IDLE_SECONDS, 0)
        theirs, ours = (partial(take_turn, *side) for side in turns.items())
        ratios = paired_ratios(ours, theirs, pairs)
    report(f"{runtime}, throughput over --follow none", ratios, at_least=0.99)
    # Unequal numbers of CPUs mean that the ratio compares thread counts, and not hooks.
    print("  without hooks {}; with them {}".format(*map(describe, turns.values())), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=RUNTIMES)
    parser.add_argument("--pairs", type=int, default=60)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    KINDS[NEIGHBOUR].install()
    with contextlib.ExitStack() as stack:
        state = probed_state(stack, BUILD)
        for runtime in options.runtimes:
            measure(runtime, state, options.pairs)
    finish()


if __name__ == "__main__":
    main()
