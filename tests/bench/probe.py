#!/usr/bin/env python3
"""Whether the probe's speeds are those of a plain oneDNN loop, and how long a probe takes."""

import json
import subprocess
import time
from functools import cache, partial
from pathlib import Path

from benchlib import BUILD, CPUS, NUMAPIN, embedded, finish, paired_ratios, report

PAIRS = 15
SHAPES = ("128x3072x768", "1024x1024x1024")
FLAGS = {"small": ["--changing"], "decode": [], "encoder": ["--rewrite"], "batch": ["--rewrite"]}
XEON_8480 = "pack:2 numa:1(memory=256GB) l3:1(size=105MB) l2:56(size=2MB) core:1 pu:2"


def first_of_core(cpu: int) -> bool:
    path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return int(path.read_text().replace("-", ",").split(",")[0]) == cpu


CORES = [str(cpu) for cpu in CPUS if first_of_core(cpu)][:2]


def output_on(cores: int, command: list[str], **variables: str) -> str:
    with embedded() as env:
        pinned = ["taskset", "-c", ",".join(CORES[:cores]), *command]
        return subprocess.check_output(pinned, env=env | variables, text=True)


def probe_gflops(shape: str, cores: int) -> float:
    reply = output_on(cores, [NUMAPIN, "probe", "--json", "--shape", shape, "--dtype", "fp32"])
    return next(row["gflops"] for row in json.loads(reply)["measurements"] if row["cores"] == cores)


def plain_gflops(shape: str, cores: int) -> float:
    command = [str(BUILD / "tests/bench/plain-matmul"), *shape.split("x")]
    return float(output_on(cores, command, OMP_NUM_THREADS=str(cores), OMP_PROC_BIND="true"))


def full_probe_seconds() -> float:
    start = time.perf_counter()
    reply = json.loads(output_on(2, [NUMAPIN, "probe", "--json"]))
    assert reply["complete"]
    return time.perf_counter() - start


@cache
def measurement_seconds(workload: str, shape: str, dtype: str, cpus: str, rotate: str) -> float:
    command = [str(BUILD / "numapin-probe"), "--cpus", cpus, "--shape", shape, "--dtype", dtype]
    command += ["--rotate", rotate] + FLAGS[workload]
    start = time.perf_counter()
    if json.loads(output_on(2, command))["status"] == "unsupported":
        return measurement_seconds(workload, shape, "fp32", cpus, rotate)
    return time.perf_counter() - start


def report_schedule() -> None:
    """Each measurement counts for as long as it takes here, on two cores at most."""
    schedule = output_on(2, [str(BUILD / "tests/bench/probe-schedule"), XEON_8480]).splitlines()
    seconds = 0.0
    for line in schedule:
        workload, shape, dtype, cores, instances, rotate = line.split()
        cpus = ",".join(CORES) if cores != "1" else "|".join(CORES[: int(instances)])
        seconds += measurement_seconds(workload, shape, dtype, cpus, rotate)
    name = f"the {len(schedule)} measurements of a 2x56-core host, each timed here"
    report(name, [seconds], " s", at_most=60)


def main() -> None:
    for shape in SHAPES:
        for cores in range(1, len(CORES) + 1):
            ratios = paired_ratios(
                partial(probe_gflops, shape, cores), partial(plain_gflops, shape, cores), PAIRS
            )
            name = f"the probe's GFLOP/s over a plain loop's, {shape} on {cores} core(s)"
            report(name, ratios, at_least=0.9, at_most=1.1)
    times = [full_probe_seconds() for _ in range(5)]
    report(f"a full probe on {len(CORES)} core(s)", times, " s", at_most=5)
    report_schedule()
    finish()


if __name__ == "__main__":
    main()
