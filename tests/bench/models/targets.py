"""The project's targets, and how far the results meet them."""

from statistics import geometric_mean

TWINS = OURS, CONTROL = "numapin run", "numapin run again"
CONTROL_WITHIN = 0.03
AGAINST_CEILING = 0.97
AGAINST_CEILING_MEAN = 0.98
AGAINST_PEER = 0.97
CHANGING_HOST = 0.97
AFTER_TUNE = 0.97
PRECISIONS_DIFFER = 1.15


def is_settled(comparison: dict) -> bool:
    """Whether a ratio is known as closely as the control must be, or is far above any target."""
    speed = comparison["throughput"]
    return speed["high"] / speed["ratio"] < 1 + CONTROL_WITHIN or speed["low"] > 1.1


def speed(row: dict, rival: str) -> float:
    return row["against"][rival]["throughput"]["ratio"]


def every_row(measure: str, values: dict[str, float], least: float) -> list[dict]:
    if not values:
        return []
    missed = [f"{label}: {value:.3f}" for label, value in values.items() if value < least]
    return [{"measure": measure, "target": least, "value": min(values.values()), "missed": missed}]


def precision(results: dict) -> list[dict]:
    right = {}
    for name, found in results["precision"].items():
        ratio = found["bf16_over_fp32"]
        if max(ratio, 1 / ratio) > PRECISIONS_DIFFER:
            right[name] = float(found["probe"] == ("bf16" if ratio > 1 else "fp32"))
    return every_row("the probe chooses the faster precision", right, 1)


def judge(results: dict) -> list[dict]:
    def over(rival: str, *situations: str) -> dict[str, float]:
        rows = results["rows"].items()
        return {
            label: speed(row, rival)
            for label, row in rows
            if not situations or row["situation"] in situations
        }

    steady = ("alone", "two", "quota", "fraction", "background")
    control = {label: 1 - abs(1 - ratio) for label, ratio in over("control").items()}
    ceiling = over("ceiling", *steady)
    mean = {"the mean": geometric_mean(ceiling.values())} if ceiling else {}
    return [
        *every_row("agreement with the control", control, 1 - CONTROL_WITHIN),
        *every_row("over the ceiling", ceiling, AGAINST_CEILING),
        *every_row("over the ceiling, geometric mean", mean, AGAINST_CEILING_MEAN),
        *every_row("over the best peer", over("best peer", *steady), AGAINST_PEER),
        *every_row("over no launcher", over("no launcher", *steady, "changing"), AGAINST_PEER),
        *every_row("changing host, over its ceiling", over("ceiling", "changing"), CHANGING_HOST),
        *every_row("tuned, over the ceiling", over("ceiling", "tuned", "two-tuned"), AFTER_TUNE),
        *precision(results),
    ]
