"""The ratio of two arms, from the turns that they took in the same rounds."""

import itertools
import math
import random
import statistics
import time
from dataclasses import dataclass, field

from arm import Arm, Turn

RESAMPLES = 400


def p99(turns: list[Turn]) -> float:
    latencies = sorted(latency for turn in turns for latency in turn.latencies)
    return latencies[math.ceil(0.99 * len(latencies)) - 1]


def speed_ratio(pairs: list[tuple[Turn, Turn]]) -> float:
    return statistics.median(ours.rate / theirs.rate for ours, theirs in pairs)


def p99_ratio(pairs: list[tuple[Turn, Turn]]) -> float:
    return p99([theirs for _, theirs in pairs]) / p99([ours for ours, _ in pairs])


@dataclass
class Comparison:
    ours: Arm
    theirs: Arm
    target: float | None = None
    pairs: list[tuple[Turn, Turn]] = field(default_factory=list)

    def estimate(self, ratio) -> dict[str, float]:
        """With a 90% interval, from resampling the rounds. Above 1, ours is better."""
        draw = random.Random(0).choices
        samples = [ratio(draw(self.pairs, k=len(self.pairs))) for _ in range(RESAMPLES)]
        low, *_, high = statistics.quantiles(samples, n=20)
        return {"ratio": ratio(self.pairs), "low": low, "high": high}

    def is_settled(self) -> bool:
        speed = self.estimate(speed_ratio)
        return self.target is None or not speed["low"] <= self.target <= speed["high"]

    def to_json(self) -> dict:
        return {
            "arm": self.theirs.name,
            "rounds": len(self.pairs),
            "throughput": self.estimate(speed_ratio),
            "p99": self.estimate(p99_ratio),
        }


def play(comparisons: list[Comparison], rounds: int, seconds: float = 0) -> None:
    """Plays `rounds`, and then more for up to `seconds` among the ratios that are unsettled."""
    deadline = time.monotonic() + seconds
    for number in itertools.count():
        live = [one for one in comparisons if number < rounds or not one.is_settled()]
        if not live or (number >= rounds and time.monotonic() > deadline):
            return
        arms = list(dict.fromkeys(arm for one in live for arm in (one.ours, one.theirs)))
        random.shuffle(arms)
        turns = {arm: arm.take_turn() for arm in arms}
        for one in live:
            one.pairs.append((turns[one.ours], turns[one.theirs]))
