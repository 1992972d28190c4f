"""Runs the arms of a heat in alternating slices, so that the host's noise reaches all alike.

A request can span many slices. Each arm is therefore timed by a clock that runs only in its own.
"""

import bisect
import random
import signal
import time

from arm import Arm, Turn

SLICE = 0.1  # one period of a CPU quota


class Clock:
    def __init__(self) -> None:
        self.begins: list[float] = []

    def total(self) -> float:
        return SLICE * len(self.begins)

    def read(self, moment: float) -> float:
        i = bisect.bisect_right(self.begins, moment) - 1
        if i < 0:
            return moment - self.begins[0]
        return SLICE * i + min(moment - self.begins[i], SLICE)


def shuffled(items: list) -> list:
    return random.sample(items, len(items))


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


def run_round(clocks: dict[Arm, Clock], epoch: float) -> None:
    """Slices begin with the quota's periods, which began at `epoch`. So each has one quota."""
    now = time.monotonic()
    begin = now + (epoch - now) % SLICE if epoch else now
    sleep_until(begin)
    for arm in shuffled(list(clocks)):
        arm.send(signal.SIGCONT)
        clocks[arm].begins.append(begin)
        begin += SLICE
        sleep_until(begin)
        arm.send(signal.SIGSTOP)


def finish_requests(clocks: dict[Arm, Clock], epoch: float) -> None:
    began = time.monotonic()
    while clocks := {arm: clock for arm, clock in clocks.items() if not arm.served_since(began)}:
        run_round(clocks, epoch)


def interleave(arms: list[Arm], seconds: float, epoch: float = 0) -> dict[str, Turn]:
    """Gives each stopped arm that many seconds. Requests that began earlier are left out."""
    clocks = {arm: Clock() for arm in arms}
    finish_requests(clocks, epoch)
    starts = {arm: clock.total() for arm, clock in clocks.items()}
    rounds = round(seconds / SLICE)
    for _ in range(rounds):
        run_round(clocks, epoch)
    finish_requests(clocks, epoch)
    return {arm.name: arm.turn(starts[arm], rounds * SLICE, clocks[arm].read) for arm in arms}
