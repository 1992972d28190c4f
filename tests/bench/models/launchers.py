"""The peers and the placements by hand, for any host, and the jobs that each of them starts."""

import sys
from dataclasses import dataclass
from pathlib import Path

from arm import Job
from workloads import WORKLOADS

Words = list[str]
EXHAUSTIVE_UP_TO = 8
NO_LAUNCHER = "no launcher"


@dataclass(eq=False)
class Launcher:
    name: str
    jobs: list[tuple[str, Words]]  # each job's workload, and what goes before its command
    threads: int = 0  # told to the runtime
    instances: int = 1  # that each prefix starts
    background: Words | None = None  # what goes before the batch job, if there is one


def make_job(name: str, prefix: Words, threads: int = 0, instances: int = 1) -> Job:
    """A launcher starts a server itself. Its client stays outside."""
    workload, script = WORKLOADS[name], [sys.executable, str(Path(__file__).with_name("job.py"))]
    words = [*script, name, *prefix] if workload.server else [*prefix, *script, name]
    return Job(["env", f"BENCH_THREADS={threads}", *words], name, instances * workload.clients)


def for_all(name: str, workloads: list[str], prefix: Words, **fields) -> Launcher:
    return Launcher(name, [(workload, prefix) for workload in workloads], **fields)


def peers(names: list[str]) -> list[Launcher]:
    """All but no launcher."""
    found = [for_all("numactl", names, ["numactl", "-N", "0", "-m", "0"])]
    run_cpu = [sys.executable, "-m", "torch.backends.xeon.run_cpu", "--no-python"]
    workload, count = WORKLOADS[names[0]], len(names)
    if workload.probe_class:
        found.append(for_all("run_cpu", names, run_cpu))
    if workload.probe_class and count > 1 and not workload.server:
        prefix = [*run_cpu, "--ninstances", str(count)]
        found.append(for_all(f"run_cpu --ninstances {count}", names[:1], prefix, instances=count))
    return found


def sizes(most: int, landmarks: set[int]) -> list[int]:
    """Every size of a small host. Above that, steps of a quarter, and whole nodes and sockets."""
    found, size = {most} | {size for size in landmarks if size <= most}, 1
    while size < most:
        found.add(size)
        size += 1 if size < EXHAUSTIVE_UP_TO else size // 4
    return sorted(found)


def by_hand(cores: list[dict], threads: int, smt: bool) -> Words:
    cpus = [cpu for core in cores for cpu in core["cpus"][: None if smt else 1]]
    nodes = ",".join(sorted({str(core["node"]) for core in cores}))
    memory = ["-i", nodes] if "," in nodes else ["-l"]
    return ["env", f"OMP_NUM_THREADS={threads}", "numactl", "-C", ",".join(map(str, cpus)), *memory]


def sweep(names: list[str], cores: list[dict], most_threads: int) -> list[Launcher]:
    """`cores` are in the topology's order, each with its "cpus", "node" and "package"."""
    count, workers = len(names), max(WORKLOADS[name].workers for name in names)
    share, siblings = max(len(cores) // count, 1), len(cores[0]["cpus"])
    landmarks = {sum(core[key] == cores[0][key] for core in cores) for key in ("node", "package")}
    found = {}

    def add(where: str, parts: list[list[dict]], threads: int, smt: bool = False) -> None:
        jobs = [(name, by_hand(part, threads, smt)) for name, part in zip(names, parts)]
        label = f"{threads} threads on {where}"
        found[label] = Launcher(label, jobs, threads)

    for size in sizes(min(share, most_threads), landmarks):
        parts = [cores[i * share % len(cores):][:size] for i in range(count)]
        where = "all cores" if size == len(cores) else f"{size} own cores"
        add(where, parts, max(size // workers, 1))
        if siblings > 1 and size in landmarks | {share}:
            add(where, parts, max(size * siblings // workers, 1), smt=True)
    small = len(cores) <= EXHAUSTIVE_UP_TO
    for threads in range(1, len(cores) + 1) if small else sorted({1, min(share, most_threads)}):
        if threads <= most_threads:
            add("all cores", [cores] * count, threads)
    return list(found.values())
