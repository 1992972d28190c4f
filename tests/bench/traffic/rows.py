"""The rows, and how one is measured under every launcher."""

import contextlib
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from arrivals import Tally, play, poisson, service_times
from fleet import IDLE_SECONDS, PATIENCE, Fleet, Launcher, Server
from kinds import KINDS
from verdicts import NO_LAUNCHER, summarize


@dataclass(frozen=True)
class Row:
    servers: tuple[str, ...]
    load: float  # the part of the time that they would be busy in all, each at its speed alone
    pipeline: bool = False  # each request passes every server, in order
    batch: str = ""  # a job that starts after the servers, and runs flat out
    former: str = ""  # a job that runs flat out while that one starts, and then ends
    seconds: float = 3  # of a round

    @property
    def jobs(self) -> tuple[str, ...]:
        return (*self.servers, self.batch) if self.batch else self.servers

    @property
    def kinds(self) -> tuple[str, ...]:
        return (*self.jobs, self.former) if self.former else self.jobs

    @property
    def title(self) -> str:
        names = [KINDS[kind].title for kind in self.servers]
        if self.pipeline:
            return "Pipeline: " + " \N{RIGHTWARDS ARROW} ".join(names)
        return f"{' + '.join(names)}, {self.load:.0%} load" + ", and a batch job" * bool(self.batch)

    @property
    def streams(self) -> list[list[int]]:
        """For each source of arrivals, the servers that its requests pass."""
        indices = list(range(len(self.servers))) if self.load else []
        return [indices] if self.pipeline else [[index] for index in indices]


TORCH_AND_LLAMA = ("pytorch-libgomp", "llama-server")
ORT_AND_LLAMA = ("onnxruntime", "llama-server")
# CTranslate2, NumPy, XGBoost, scikit-learn and JAX do not follow.
ROWS = {
    "pipeline": Row(("onnxruntime", "onnxruntime-long", "llama-server"), 0.3, pipeline=True),
    "pipeline-ct2": Row(("ctranslate2", "onnxruntime-long", "llama-server"), 0.3, pipeline=True),
    "torch-llama-20": Row(TORCH_AND_LLAMA, 0.2),
    "torch-llama-60": Row(TORCH_AND_LLAMA, 0.6),
    "ort-torch-40": Row(("onnxruntime", "pytorch-libomp"), 0.4),
    "numpy-ort-40": Row(("numpy", "onnxruntime"), 0.4),
    "xgboost-jax-40": Row(("xgboost", "jax"), 0.4),
    "sklearn-40": Row(("scikit-learn",), 0.4),
    "beside-batch": Row(TORCH_AND_LLAMA, 0.3, batch="onnxruntime-long"),
    "start-ort": Row(ORT_AND_LLAMA, 0, batch="onnxruntime-long", seconds=1.5),
    "start-ct2": Row(ORT_AND_LLAMA, 0, batch="ctranslate2", seconds=1.5),
    "start-numpy": Row(ORT_AND_LLAMA, 0, batch="numpy", seconds=1.5),
    "start-xgboost": Row(ORT_AND_LLAMA, 0, batch="xgboost", seconds=1.5),
    "start-sklearn": Row(ORT_AND_LLAMA, 0, batch="scikit-learn", seconds=1.5),
    "start-jax": Row(ORT_AND_LLAMA, 0, batch="jax", seconds=1.5),
    "after-ort": Row((), 0, batch="onnxruntime-long", former="onnxruntime", seconds=1.5),
    "after-ct2": Row((), 0, batch="ctranslate2", former="onnxruntime", seconds=1.5),
}


@contextlib.contextmanager
def busy_job(fleet: Fleet, kind: str) -> Iterator[None]:
    with ThreadPoolExecutor(1) as pool:
        with contextlib.closing(Server(kind, fleet.launcher, (), fleet.env)) as job:
            job.wait_until_ready()
            pool.submit(job.flat_out, 0, PATIENCE)
            time.sleep(IDLE_SECONDS)
            yield


def start_fleets(stack: contextlib.ExitStack, row: Row, launchers: list[Launcher]) -> list[Fleet]:
    """Those by hand load all at once. numapin's jobs come one by one, on a quiet host."""
    fleets = [Fleet(stack, launcher, len(row.jobs)) for launcher in launchers]
    by_hand = [fleet for fleet in fleets if not fleet.launcher.build]
    for server in [fleet.start(kind) for fleet in by_hand for kind in row.jobs]:
        server.wait_until_ready()
    ours = [fleet for fleet in fleets if fleet.launcher.build]
    for fleet in ours:
        for kind in row.servers:
            fleet.start(kind).wait_until_ready()
    if row.batch:
        time.sleep(IDLE_SECONDS)
        for fleet in ours:
            with busy_job(fleet, row.former) if row.former else contextlib.nullcontext():
                fleet.start(row.batch).wait_until_ready()
    return fleets


def measure(name: str, launchers: list[Launcher], rounds: int, seed: int) -> dict:
    row, began = ROWS[name], time.monotonic()
    if not row.load:
        launchers = [one for one in launchers if one.build or one.name == NO_LAUNCHER]
    tallies = {launcher.name: Tally() for launcher in launchers}
    with contextlib.ExitStack() as stack:
        fleets = start_fleets(stack, row, launchers)
        plain = next(fleet for fleet in fleets if fleet.launcher.name == NO_LAUNCHER)
        alone = service_times(plain.servers[:len(row.servers)]) if row.load else []
        rates = [row.load / len(row.streams) / sum(alone[i] for i in one) for one in row.streams]
        leases, order = {}, random.Random(f"{seed} {name}")
        for turn in range(rounds):
            arrivals = [
                poisson(f"{seed} {name} {turn} {i}", rate, row.seconds)
                for i, rate in enumerate(rates)
            ]
            for fleet in order.sample(fleets, len(fleets)):
                stages = [[fleet.servers[i] for i in stream] for stream in row.streams]
                batch = fleet.servers[-1] if row.batch else None
                play(list(zip(stages, arrivals)), batch, row.seconds, tallies[fleet.launcher.name])
                if turn == rounds - 1 and fleet.launcher.build:
                    leases[fleet.launcher.name] = fleet.leases()
    return {
        "jobs": row.jobs,
        "load": row.load,
        "seconds": round(time.monotonic() - began),
        "service_ms": {kind: 1000 * seconds for kind, seconds in zip(row.servers, alone)},
        "arrivals_per_second": rates,
        "launchers": summarize(tallies),
        "leases": leases,
    }
