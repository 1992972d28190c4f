#!/usr/bin/env python3
"""What a scheduler pays for advice on large simulated hosts, and whether reservations overlap."""

import contextlib
import json
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from benchlib import XEON, finish, paired_ratios, report, service

LARGE = "pack:8 l3:1 group:3 [numa] core:32 pu:2"
HOUR = 3600_000_000
PAIRS = 40
CALLS = 100
CLIENTS = 200
ROUNDS = 10
SHAPES = {
    "small": "8x256x256",
    "decode": "1x4096x4096",
    "encoder": "128x3072x768",
    "batch": "1024x1024x1024",
}


def encode(method: str, **parameters: Any) -> bytes:
    name = method if "." in method else f"io.numapin.Manager.{method}"
    return json.dumps({"method": name, "parameters": parameters}).encode() + b"\0"


class Client(socket.socket):
    def __init__(self, path: str) -> None:
        super().__init__(socket.AF_UNIX)
        self.connect(path)

    def exchange(self, message: bytes) -> bytes:
        self.sendall(message)
        reply = b""
        while not reply.endswith(b"\0"):
            reply += self.recv(65536) or b"hung up\0"
        return reply

    def call(self, method: str, **parameters: Any) -> Any:
        reply = json.loads(self.exchange(encode(method, **parameters))[:-1])
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["parameters"]

    def round_trip(self, message: bytes) -> float:
        """The median time. Python's JSON is left out, since it would flatter the ratio."""
        times = []
        for _ in range(CALLS):
            start = time.perf_counter()
            reply = self.exchange(message)
            times.append(time.perf_counter() - start)
            if not reply.startswith(b'{"parameters"'):
                raise RuntimeError(reply)
        return statistics.median(times)


def measurements(topology: Any) -> Iterator[dict[str, Any]]:
    """Made-up speeds, so that the planner has as many records to read as after a probe."""
    common = {"fingerprint": topology["fingerprint"], "measured_at": 1}
    for workload, shape in SHAPES.items():
        for dtype in ("fp32", "bf16"):
            kind = common | {"workload": workload, "shape": shape, "dtype": dtype}
            for cores in (1, 2, 4, 8, 12, 16, 24, 32, 56, 112):
                yield kind | {"cores": cores, "gflops": 50 * min(cores, 16)}
                yield kind | {"cores": cores, "instances": 2, "gflops": 90 * min(cores, 16)}
    for node in topology["nodes"]:
        yield kind | {"cores": 4, "checked_node": node["node"], "gflops": 200}


@contextlib.contextmanager
def loaded_host(machine: str, leases: int) -> Iterator[Client]:
    with service("--topology", machine) as (env, _), Client(env["NUMAPIN_SOCKET"]) as client:
        client.call("ImportRecords", measurements=list(measurements(client.call("GetTopology"))))
        for _ in range(leases):
            client.call("Reserve", request={"cores": 1}, ttl=HOUR)
        yield client


def time_queries() -> None:
    with loaded_host(XEON, 100) as xeon, loaded_host(LARGE, 700) as large:
        info = partial(xeon.round_trip, encode("org.varlink.service.GetInfo"))
        for name, request in (("unsized", {}), ("4 cores", {"cores": 4})):
            message = encode("Plan", request=request)
            plan = partial(xeon.round_trip, message)
            ratios = paired_ratios(plan, info, PAIRS)
            report(f"Plan ({name}), 224 CPUs and 100 leases, over GetInfo", ratios, at_most=10)
            ratios = paired_ratios(partial(large.round_trip, message), plan, PAIRS)
            report(f"Plan ({name}), 1,536 CPUs and 700 leases, over 224 CPUs", ratios, at_most=15)
        capacity = partial(xeon.round_trip, encode("GetCapacity", request={"cores": 1}))
        report("GetCapacity (1 core), 224 CPUs, over GetInfo", paired_ratios(capacity, info, PAIRS))


def reserve_together(path: str, barrier: threading.Barrier, index: int) -> list[Any]:
    with Client(path) as client:
        barrier.wait()
        try:
            return client.call("Reserve", request={"cores": 1 + index % 3}, ttl=HOUR)["placements"]
        except RuntimeError as error:
            if "NoRoom" not in str(error):
                raise
            return []


def count_overlaps() -> None:
    """The clients ask for far more than there is, so each round must hand out every core once."""
    overlaps = unused = 0
    with service("--topology", XEON) as (env, _), ThreadPoolExecutor(CLIENTS) as pool:
        reserve = partial(reserve_together, env["NUMAPIN_SOCKET"], threading.Barrier(CLIENTS))
        for _ in range(ROUNDS):
            held = [placement for got in pool.map(reserve, range(CLIENTS)) for placement in got]
            cores = [int(cpu) // 2 for placement in held for cpu in placement["cpus"].split(",")]
            overlaps += len(cores) - len(set(cores))
            unused += 112 - len(set(cores))
            with Client(env["NUMAPIN_SOCKET"]) as client:
                for placement in held:
                    client.call("Release", lease=placement["lease"])
    title = f"{CLIENTS} concurrent clients, {ROUNDS} rounds"
    report(f"{title}: cores reserved twice", [overlaps], unit="", at_most=0)
    report(f"{title}: cores left over", [unused], unit="", at_most=0)


if __name__ == "__main__":
    time_queries()
    count_overlaps()
    finish()
