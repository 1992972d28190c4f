"""From latencies to ratios, the table and the targets."""

import math
from statistics import fmean, geometric_mean

from arrivals import Tally

OURS, CONTROL = "numapin", "control"
BY_HAND = NO_LAUNCHER, DISJOINT, SHORT_SPIN = "no launcher", "disjoint", "short spin"
PERCENTILES = {"p50": 0.5, "p99": 0.99}
OVER_BEST, OVER_BEST_MEAN, OVER_NO_LAUNCHER = 1.10, 1.02, 1.03
NEW_JOB = 0.95
# The heading, the key in a launcher's results, and the format.
COLUMNS = [
    ("requests", "requests", "d"),
    ("dropped", "dropped", "d"),
    ("p50 ms", "p50_ms", ".1f"),
    ("p99 ms", "p99_ms", ".1f"),
    ("p50/best", "p50_over_best", ".2f"),
    ("p99/best", "p99_over_best", ".2f"),
    ("p50/none", "p50_over_no_launcher", ".2f"),
    ("p99/none", "p99_over_no_launcher", ".2f"),
    ("job/none", "throughput_over_no_launcher", ".2f"),
]


def percentile(values: list[float], part: float) -> float:
    """By nearest rank, so the p99 of under 100 values is the largest."""
    return sorted(values)[math.ceil(part * len(values)) - 1]


def pool(tally: Tally) -> dict:
    """Several streams give a geometric mean, so that a fast server counts as much as a slow one."""
    found: dict = {}
    if tally.latencies:
        streams = {
            name: {f"{p}_ms": 1000 * percentile(values, part) for p, part in PERCENTILES.items()}
            | {"requests": len(values)}
            for name, values in tally.latencies.items()
        }
        for p in PERCENTILES:
            found[f"{p}_ms"] = geometric_mean(one[f"{p}_ms"] for one in streams.values())
        found["requests"] = sum(one["requests"] for one in streams.values())
        found |= {"dropped": tally.dropped, "streams": streams}
    if tally.batch_rates:
        found |= {"throughput": fmean(tally.batch_rates), "throughput_by_round": tally.batch_rates}
    return found


def summarize(tallies: dict[str, Tally]) -> dict[str, dict]:
    results = {name: pool(tally) for name, tally in tallies.items()}
    plain = results[NO_LAUNCHER]
    for one in results.values():
        for p in PERCENTILES if "streams" in one else ():
            key = f"{p}_ms"
            one[f"{p}_over_best"] = one[key] / min(results[name][key] for name in BY_HAND)
            one[f"{p}_over_no_launcher"] = one[key] / plain[key]
        if "throughput" in one:
            one["throughput_over_no_launcher"] = one["throughput"] / plain["throughput"]
    return results


def print_line(row: str, launcher: str, cells: list[str]) -> None:
    print(f"{row:15} {launcher:12}", *(f"{cell:>8}" for cell in cells), flush=True)


def print_heading() -> None:
    print_line("row", "launcher", [heading for heading, _, _ in COLUMNS])


def print_row(name: str, row: dict) -> None:
    for launcher, one in row["launchers"].items():
        cells = [format(one[key], style) if key in one else "-" for _, key, style in COLUMNS]
        print_line(name, launcher, cells)
        name = ""


def verdict(measure: str, values: dict[str, float], target: float, at_most: bool = True) -> dict:
    sign = 1 if at_most else -1
    missed = [f"{row}: {value:.3f}" for row, value in values.items() if sign * (value - target) > 0]
    worst = max(values.values(), key=lambda value: sign * value)
    return {"measure": measure, "target": target, "value": worst, "missed": missed}


def judge(rows: dict[str, dict]) -> list[dict]:
    """Only the build under test has targets, and a batch job has one only without traffic."""

    def ours(key: str, traffic: bool = True) -> dict[str, float]:
        chosen = {name: row for name, row in rows.items() if bool(row["load"]) == traffic}
        return {name: row["launchers"][OURS][key] for name, row in chosen.items()}

    found = []
    for p in PERCENTILES:
        if over_best := ours(f"{p}_over_best"):
            mean = {"the mean": geometric_mean(over_best.values())}
            found += [
                verdict(f"{p} over the best by hand", over_best, OVER_BEST),
                verdict(f"{p} over the best by hand, geometric mean", mean, OVER_BEST_MEAN),
                verdict(f"{p} over no launcher", ours(f"{p}_over_no_launcher"), OVER_NO_LAUNCHER),
            ]
    if speeds := ours("throughput_over_no_launcher", traffic=False):
        measure = "a new job, over no launcher"
        found.append(verdict(measure, speeds, NEW_JOB, at_most=False))
    return found
