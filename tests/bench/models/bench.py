"""What every situation needs: fresh starts of any launcher, heats, and rounds until it is sure."""

import contextlib
import json
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from arm import SERVICE_LEAD_IN, Arm, Job, stop_when_loaded
from benchlib import NUMAPIN, embedded, service
from comparison import Start, compare, p99
from launchers import NO_LAUNCHER, Launcher, Words, make_job
from slices import interleave
from targets import CONTROL, OURS, TWINS, is_settled
from workloads import BATCH_JOB

HEAT_SIZE = 6
HEAT_SECONDS = 1
FEWEST_STARTS = 3


def numapin(env: dict[str, str], *words: str) -> dict:
    done = subprocess.run([NUMAPIN, words[0], "--json", *words[1:]], env=env, capture_output=True)
    if done.returncode:
        sys.exit(f"numapin {words[0]} failed: {done.stderr.decode()}")
    return json.loads(done.stdout)


def copy_state(stack: contextlib.ExitStack, env: dict[str, str]) -> dict[str, str]:
    copy = stack.enter_context(embedded())
    shutil.copytree(env["NUMAPIN_STATE_DIR"], copy["NUMAPIN_STATE_DIR"], dirs_exist_ok=True)
    return copy


@dataclass
class Bench:
    env: dict[str, str]  # embedded, on a state that holds the probe's records
    cores: list[dict]
    most_starts: int
    cgroup: Words = field(default_factory=list)  # what goes before every launcher
    leases: list[dict] = field(default_factory=list)  # of the last start
    epoch: float = 0  # when a period of that cgroup's quota began

    def jobs_of(self, launcher: Launcher) -> list[Job]:
        jobs = [
            make_job(name, self.cgroup + prefix, launcher.threads, launcher.instances)
            for name, prefix in launcher.jobs
        ]
        if launcher.background is not None:
            jobs.insert(0, make_job(BATCH_JOB, launcher.background))
            jobs[0].counted = False
        return jobs

    def with_service(self, stack: contextlib.ExitStack, name: str) -> Arm:
        folder = copy_state(stack, self.env)["NUMAPIN_STATE_DIR"]
        env, _ = stack.enter_context(service("--state-dir", folder))
        return stack.enter_context(contextlib.closing(Arm(name, env, SERVICE_LEAD_IN)))

    def start_ours(self, stack: contextlib.ExitStack, name: str, launcher: Launcher) -> Arm:
        """While nothing else runs. Each job comes when the one before it is at work."""
        arm = self.with_service(stack, name)
        for job in self.jobs_of(launcher):
            arm.start_and_wait(job)
        self.leases[:] = numapin(arm.env, "status")["leases"]
        arm.send(signal.SIGSTOP)
        return arm

    def start_rivals(self, stack: contextlib.ExitStack, launchers: list[Launcher]) -> list[Arm]:
        arms = []
        for launcher in launchers:
            arms.append(stack.enter_context(contextlib.closing(Arm(launcher.name, self.env))))
            for job in self.jobs_of(launcher):
                arms[-1].start(job)
        stop_when_loaded(arms)
        return arms

    def best_of(self, launchers: list[Launcher]) -> Launcher:
        """Its ratio comes from later starts, so luck in a heat counts for nothing."""
        while len(launchers) > 1:
            heat = launchers[:HEAT_SIZE]
            with contextlib.ExitStack() as stack:
                turns = interleave(self.start_rivals(stack, heat), HEAT_SECONDS, self.epoch)
            best = max(heat, key=lambda one: turns[one.name].rate)
            launchers = [best, *launchers[HEAT_SIZE:]]
        return launchers[0]

    def repeat(self, rivals: Iterable[str], start: Callable[[list[str]], Start]) -> list[Start]:
        """Starts afresh with the control, and with the rivals whose ratios are not yet sure."""
        starts: list[Start] = []
        live = unsure = [CONTROL, *rivals]
        while unsure and len(starts) < self.most_starts:
            starts.append(start([name for name in unsure if name != CONTROL]))
            if len(starts) >= FEWEST_STARTS:
                unsure = [name for name in live if not is_settled(compare(starts, TWINS, name))]
        return starts


def describe(starts: list[Start], ceiling: str, peer: str = NO_LAUNCHER) -> dict:
    roles = {"control": CONTROL, "ceiling": ceiling, "best peer": peer, NO_LAUNCHER: NO_LAUNCHER}
    against = {role: compare(starts, TWINS, name) for role, name in roles.items()}
    peers = against["best peer"], against[NO_LAUNCHER]
    turns = [turns[OURS] for start in starts for turns in start]
    return {
        "requests_per_second": statistics.median(turn.rate for turn in turns),
        "p99_ms": 1000 * p99(turns),
        "against": against | {"best peer": min(peers, key=lambda one: one["throughput"]["ratio"])},
    }
