"""The ratio of two launchers, from the turns that they took in the same rounds of many starts."""

import math
import statistics
from collections.abc import Callable

from arm import TURN_SECONDS, Arm, Turn
from slices import shuffled

Round = dict[str, Turn]  # by the name of the arm
Start = list[Round]
Pairs = list[tuple[Turn, Turn]]
# Student's t for a 90% interval, from two starts on. The last is safe for any more.
T_90 = (6.31, 2.92, 2.35, 2.13, 2.02, 1.94, 1.89, 1.86, 1.83)


def play(arms: list[Arm], rounds: int, seconds: float = TURN_SECONDS) -> Start:
    return [{arm.name: arm.take_turn(seconds) for arm in shuffled(arms)} for _ in range(rounds)]


def pairs_of(start: Start, ours: str, theirs: str) -> Pairs:
    return [(turns[ours], turns[theirs]) for turns in start if theirs in turns]


def p99(turns: list[Turn]) -> float:
    latencies = sorted(latency for turn in turns for latency in turn.latencies)
    return latencies[math.ceil(0.99 * len(latencies)) - 1]


def speed_ratio(pairs: Pairs) -> float:
    return statistics.geometric_mean(ours.rate / theirs.rate for ours, theirs in pairs)


def p99_ratio(pairs: Pairs) -> float:
    return p99([theirs for _, theirs in pairs]) / p99([ours for ours, _ in pairs])


def estimate(starts: list[list[Pairs]], ratio: Callable[[Pairs], float]) -> dict:
    """Above 1, ours is better. The interval takes each start as one sample."""
    ratios = [statistics.geometric_mean(map(ratio, start)) for start in starts]
    mean, count, margin = statistics.geometric_mean(ratios), len(ratios), 1.0
    if count > 1:
        error = statistics.stdev(map(math.log, ratios)) / math.sqrt(count)
        margin = math.exp(T_90[min(count - 2, len(T_90) - 1)] * error)
    return {"ratio": mean, "low": mean / margin, "high": mean * margin, "each_start": ratios}


def compare(starts: list[Start], twins: tuple[str, ...], theirs: str) -> dict:
    """`twins` are arms of one launcher. All of them but `theirs` count as ours."""
    played = [
        [pairs_of(start, ours, theirs) for ours in twins if ours != theirs]
        for start in starts
        if theirs in start[0]
    ]
    return {
        "launcher": theirs,
        "throughput": estimate(played, speed_ratio),
        "p99": estimate(played, p99_ratio),
    }
