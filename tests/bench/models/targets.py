"""Judges the results against the project's targets."""

from collections.abc import Iterator
from statistics import geometric_mean

AGAINST_CEILING = 0.90
AGAINST_CEILING_MEAN = 0.95
AFTER_TUNE = 0.97
AGAINST_PEER = 0.97
AGAINST_NOTHING_MEAN = 1.8
PRECISIONS_DIFFER = 1.15


def rows_of(results: dict) -> Iterator[dict]:
    for name, workload in results["workloads"].items():
        for situation in workload["situations"]:
            for row in situation["rows"]:
                yield row | {"workload": name, "situation": situation["situation"]}


def label(row: dict) -> str:
    return f"{row['workload']}, {row['situation']}, {row['launcher']}"


def speed(row: dict, rival: str) -> dict[str, float]:
    return row["against"][rival]["throughput"]


def every_row(name: str, rows: list[dict], rival: str, least: float, noise: bool = False) -> dict:
    missed = [
        f"{label(row)}: {speed(row, rival)['ratio']:.2f}"
        for row in rows
        if speed(row, rival)["ratio"] < least and not (noise and speed(row, rival)["high"] >= 1)
    ]
    worst = min(speed(row, rival)["ratio"] for row in rows)
    return {"measure": f"{name}, worst row", "target": least, "value": worst, "missed": missed}


def mean(name: str, rows: list[dict], rival: str, least: float) -> dict:
    value = geometric_mean(speed(row, rival)["ratio"] for row in rows)
    missed = ["the mean"] * (value < least)
    return {"measure": f"{name}, geometric mean", "target": least, "value": value, "missed": missed}


def precision(results: dict) -> list[dict]:
    right = {}
    for name, workload in results["workloads"].items():
        ratio = workload.get("precision", {}).get("bf16_over_fp32", {}).get("ratio", 1)
        if max(ratio, 1 / ratio) > PRECISIONS_DIFFER:
            right[name] = workload["precision"]["probe"] == ("bf16" if ratio > 1 else "fp32")
    missed = [name for name in right if not right[name]]
    verdict = {"measure": "precision, models where the probe is right", "target": len(right)}
    return [verdict | {"value": sum(right.values()), "missed": missed}] if right else []


def judge(results: dict) -> list[dict]:
    probed = [row for row in rows_of(results) if row["launcher"] != "tuned"]
    tuned = [row for row in rows_of(results) if row["launcher"] == "tuned"]
    crowded = [row for row in probed if row["situation"] != "alone"]
    verdicts = []
    if probed:
        verdicts += [
            every_row("run over the ceiling", probed, "ceiling", AGAINST_CEILING),
            mean("run over the ceiling", probed, "ceiling", AGAINST_CEILING_MEAN),
            every_row("run over the best peer", probed, "best peer", AGAINST_PEER),
        ]
    if tuned:
        verdicts.append(every_row("tuned over the ceiling", tuned, "ceiling", AFTER_TUNE, True))
    if crowded:
        name = "two jobs or a quota, over no launcher"
        verdicts.append(mean(name, crowded, "no launcher", AGAINST_NOTHING_MEAN))
    return verdicts + precision(results)
