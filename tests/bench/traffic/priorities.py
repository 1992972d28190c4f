#!/usr/bin/env python3
"""llama-server beside a batch job of low priority, and beside a stranger. It takes root."""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

MODELS = Path(__file__).resolve().parents[1] / "models"
if "BENCH_MODELS" not in os.environ:
    os.execve(MODELS / "run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})
sys.path.append(str(MODELS))

from arrivals import LEAD_IN, poisson, service_times  # noqa: E402
from benchlib import BUILD, CPUS, finish, report, take_priority  # noqa: E402
from fleet import IDLE_SECONDS, Fleet, Launcher, Server, probed_state  # noqa: E402
from kinds import KINDS  # noqa: E402
from quota import cgroup  # noqa: E402
from verdicts import percentile  # noqa: E402

SERVER = "llama-server"
# Each batch job, and whether it follows its lease.
BATCHES = {"pytorch-libomp": True, "onnxruntime-long": True, "ctranslate2": False}
NICE = ("nice", "-n", "19")
LOAD, TRAFFIC_SECONDS = 0.3, 4
# A neighbour has worked for so long when the server's throughput is taken.
SETTLE, WINDOW = 2, 1


@dataclass(frozen=True)
class Way:
    name: str
    ours: bool = False
    before: tuple[str, ...] = ()  # of the batch job
    options: tuple[str, ...] = ()


WAYS = [
    Way("nice numapin run", True, NICE),
    Way("--background", True, options=("--background",)),
    Way("nice", before=NICE),
    Way("no launcher"),
]


def throughput(server: Server) -> float:
    for seconds in SETTLE, WINDOW:
        began, count = time.monotonic(), 0
        while (elapsed := time.monotonic() - began) < seconds:
            server.request()
            count += 1
    return count / elapsed


def serve(server: Server, arrivals: list[float]) -> tuple[list[float], float]:
    """The latencies after the lead-in, and the part of that time in which it was idle."""
    began, latencies, busy = time.monotonic(), [], 0.0
    for arrival in arrivals:
        time.sleep(max(began + arrival - time.monotonic(), 0))
        sent = time.monotonic()
        server.request()
        if arrival >= LEAD_IN:
            latencies.append(time.monotonic() - began - arrival)
            busy += time.monotonic() - sent
    return latencies, max(1 - busy / TRAFFIC_SECONDS, 0.01)


def start_pair(
    stack: contextlib.ExitStack, launcher: Launcher, way: Way, kind: str, cgroups: int
) -> list[Server]:
    groups = [tuple(stack.enter_context(cgroup())) for _ in range(cgroups)]
    fleet = Fleet(stack, launcher, 2)
    fleet.start(SERVER, before=groups[0]).wait_until_ready()
    time.sleep(IDLE_SECONDS * way.ours)
    fleet.start(kind, before=groups[-1] + way.before, options=way.options).wait_until_ready()
    return fleet.servers


def beside_batch(ours: Launcher, kind: str, cgroups: int, rounds: int) -> None:
    figures: dict[tuple[str, str], list[float]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(1))
        pairs = {
            way: start_pair(stack, ours if way.ours else Launcher(""), way, kind, cgroups)
            for way in WAYS
        }
        plain, plain_batch = pairs[WAYS[-1]]
        rate, order = LOAD / service_times([plain])[0], random.Random(kind)
        for turn in range(rounds):
            arrivals = poisson(f"{kind} {turn}", rate, TRAFFIC_SECONDS)
            batch_alone = plain_batch.flat_out(LEAD_IN, WINDOW)["rate"]
            alone = throughput(plain)
            figures["alone", "latency"] += serve(plain, arrivals)[0]
            for way in order.sample(WAYS, len(WAYS)):
                server, batch = pairs[way]
                work = pool.submit(batch.flat_out, SETTLE + WINDOW + LEAD_IN, TRAFFIC_SECONDS)
                figures[way.name, "throughput"].append(throughput(server) / alone)
                latencies, idle = serve(server, arrivals)
                figures[way.name, "latency"] += latencies
                figures[way.name, "batch"].append(work.result()["rate"] / batch_alone / idle)
    p99 = {way: percentile(figures[way, key], 0.99) for way, key in figures if key == "latency"}
    print(f"{kind} in {cgroups} cgroup(s), {len(figures['alone', 'latency'])} requests each:")
    for way in WAYS:
        judged, name = way.ours and BATCHES[kind], f"  {way.name}, "
        speeds = figures[way.name, "throughput"]
        report(name + "throughput over alone", speeds, at_least=0.95 if judged else None)
        if way.ours and not judged:
            over_nice = [a / b for a, b in zip(speeds, figures["nice", "throughput"])]
            report(name + "throughput over nice", over_nice, at_least=1)
        report(name + "p99 over alone", [p99[way.name] / p99["alone"]],
               at_most=1.25 if judged else None)
        report(name + "batch job's part of the idle time", [fmean(figures[way.name, "batch"])],
               at_least=0.9 if judged else None)


def beside_stranger(ours: Launcher, rounds: int) -> None:
    launchers = [ours, Launcher("no launcher"), Launcher("a CPU less", cores=tuple(CPUS[:-1]))]
    speeds: dict[str, list[float]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        servers = {one.name: Fleet(stack, one, 1).start(SERVER) for one in launchers}
        for server in servers.values():
            server.wait_until_ready()
        for turn in range(rounds):
            for name in random.Random(turn).sample(list(servers), len(servers)):
                time.sleep(IDLE_SECONDS)
                with subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) as stranger:
                    try:
                        speeds[name].append(throughput(servers[name]))
                    finally:
                        stranger.kill()
    best = max((name for name in speeds if name != ours.name), key=lambda n: fmean(speeds[n]))
    print(f"{SETTLE} s after a stranger has started; the best is {best}:")
    for name, own in speeds.items():
        report(f"  {name}, over the best", [a / b for a, b in zip(own, speeds[best])],
               at_least=0.95 if name == ours.name else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = [*BATCHES, "stranger"]
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--cgroups", nargs="+", type=int, choices=(1, 2), default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    for kind in {SERVER, *options.rows} - {"stranger"}:
        KINDS[kind].install()
    take_priority()
    with contextlib.ExitStack() as stack:
        ours = Launcher("numapin run", BUILD, probed_state(stack, BUILD))
        for row in options.rows:
            if row == "stranger":
                beside_stranger(ours, options.rounds)
            for cgroups in options.cgroups if row in BATCHES else ():
                beside_batch(ours, row, cgroups, options.rounds)
    finish()


if __name__ == "__main__":
    main()
