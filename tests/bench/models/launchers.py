"""The command lines of the peers and of the hand sweep, for any host."""

import sys

Commands = list[list[str]]
EXHAUSTIVE_UP_TO = 8


def peers(job: list[str], count: int, pytorch: bool) -> dict[str, Commands]:
    run_cpu = [sys.executable, "-m", "torch.backends.xeon.run_cpu"]
    found = {
        "no launcher": [job] * count,
        "numactl": [["numactl", "-N", "0", "-m", "0", *job]] * count,
    }
    if pytorch:
        found["run_cpu"] = [run_cpu + job[1:]] * count
    if pytorch and count > 1:
        found[f"run_cpu --ninstances {count}"] = [[*run_cpu, "--ninstances", str(count), *job[1:]]]
    return found


def sizes(most: int, landmarks: set[int]) -> list[int]:
    """Every size of a small host. Above that, steps of a quarter, and whole nodes and sockets."""
    found, size = {most} | {size for size in landmarks if size <= most}, 1
    while size < most:
        found.add(size)
        size += 1 if size < EXHAUSTIVE_UP_TO else size // 4
    return sorted(found)


def by_hand(job: list[str], cores: list[dict], threads: int, smt: bool = False) -> list[str]:
    cpus = [cpu for core in cores for cpu in core["cpus"][: None if smt else 1]]
    nodes = ",".join(sorted({str(core["node"]) for core in cores}))
    memory = ["-i", nodes] if "," in nodes else ["-l"]
    counts = [f"{name}={threads}" for name in ("OMP_NUM_THREADS", "BENCH_THREADS")]
    return ["env", *counts, "numactl", "-C", ",".join(map(str, cpus)), *memory, *job]


def sweep(job: list[str], count: int, cores: list[dict], most_threads: int) -> dict[str, Commands]:
    """`cores` are in the topology's order, each with its "cpus", "node" and "package"."""
    share = len(cores) // count
    landmarks = {sum(core[key] == cores[0][key] for core in cores) for key in ("node", "package")}
    siblings = len(cores[0]["cpus"])
    found = {}
    for size in sizes(min(share, most_threads), landmarks):
        parts = [cores[i * share:][:size] for i in range(count)]
        found[f"{size} threads on {size} own cores"] = [by_hand(job, p, size) for p in parts]
        if siblings > 1 and size in landmarks | {share}:
            found[f"{size * siblings} threads on {size} own cores"] = [
                by_hand(job, part, size * siblings, smt=True) for part in parts
            ]
    small = len(cores) <= EXHAUSTIVE_UP_TO
    for threads in range(1, len(cores) + 1) if small else sorted({1, min(share, most_threads)}):
        if threads <= most_threads and (count > 1 or threads < len(cores)):
            found[f"{threads} threads on all cores"] = [by_hand(job, cores, threads)] * count
    return found
