"""The load generator. It is open-loop: a slow server delays no arrival.

Every server takes one request at a time, so its queue is kept here, where an overloaded one can be
emptied. Latency counts from the scheduled arrival, and so includes the time in that queue.
"""

import random
import statistics
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue

from benchlib import take_priority
from fleet import Server

# The start of a round is not counted: the last launcher's threads spin for up to 200 ms,
# numapind has taken its jobs for strangers, and this one's have just woken from a long rest.
LEAD_IN = 1
# A request that still queues this long after the round is dropped, with its wait as its latency.
GRACE = 1.5
CALIBRATION_PASSES, CALIBRATION_SECONDS = 3, 0.25


@dataclass
class Tally:
    """What one launcher has done in its rounds."""

    latencies: dict[str, list[float]] = field(default_factory=dict)  # by stream
    dropped: int = 0
    batch_rates: list[float] = field(default_factory=list)


@dataclass
class Request:
    arrival: float
    ended: float = 0
    dropped: bool = False


def back_to_back(server: Server) -> float:
    """The median time of a request, once the other servers have stopped spinning."""
    times, counted = [], time.monotonic() + CALIBRATION_SECONDS
    while (now := time.monotonic()) < counted + CALIBRATION_SECONDS or len(times) < 3:
        server.request()
        if now > counted:
            times.append(time.monotonic() - now)
    return statistics.median(times)


def service_times(servers: list[Server]) -> list[float]:
    """Each one's alone, at its fastest pass: other work on the host can only lengthen it."""
    passes = [[back_to_back(server) for server in servers] for _ in range(CALIBRATION_PASSES)]
    return [min(times) for times in zip(*passes)]


def poisson(seed: str, rate: float, seconds: float) -> list[float]:
    """Arrivals from the start of the lead-in. At least one comes after it."""
    draw = random.Random(seed)
    while True:
        moments, moment = [], 0.0
        while (moment := moment + draw.expovariate(rate)) < LEAD_IN + seconds:
            moments.append(moment)
        if moments and moments[-1] >= LEAD_IN:
            return moments


def run_stage(
    server: Server, inbox: Iterable[Request], outbox: SimpleQueue, cutoff: float
) -> None:
    """Passes each request on when it is served, and None after the last."""
    try:
        for request in inbox:
            if (early := request.arrival - time.monotonic()) > 0:
                time.sleep(early)
            if time.monotonic() < cutoff:
                server.request()
            else:
                request.dropped = True
            request.ended = time.monotonic()
            outbox.put(request)
    finally:
        outbox.put(None)


def play(
    streams: list[tuple[list[Server], list[float]]],
    batch: Server | None,
    seconds: float,
    tally: Tally,
) -> None:
    """One round. A stream is the servers that each request passes in turn, and its arrivals."""
    threads = 1 + sum(len(stages) for stages, _ in streams)
    with ThreadPoolExecutor(threads, initializer=take_priority) as pool:
        began, tasks, sent = time.monotonic(), [], {}
        cutoff = began + LEAD_IN + seconds + GRACE
        speed = batch and pool.submit(batch.flat_out, LEAD_IN, seconds)
        for stages, moments in streams:
            inbox = [Request(began + moment) for moment in moments]
            sent[" > ".join(server.name for server in stages)] = inbox
            for server in stages:
                outbox: SimpleQueue[Request | None] = SimpleQueue()
                tasks.append(pool.submit(run_stage, server, inbox, outbox, cutoff))
                inbox = iter(outbox.get, None)
    for task in tasks:
        task.result()
    if speed:
        tally.batch_rates.append(speed.result()["rate"])
    for name, requests in sent.items():
        counted = [request for request in requests if request.arrival >= began + LEAD_IN]
        tally.latencies.setdefault(name, []).extend(one.ended - one.arrival for one in counted)
        tally.dropped += sum(request.dropped for request in counted)
