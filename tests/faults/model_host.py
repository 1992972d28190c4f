#!/usr/bin/env python3
"""Takes COUNT random steps with real jobs, and holds the service and the kernel to a model."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

from harness import HOUR, PATIENCE, Json, Site, check_no_core_doubled, eventually, new_site
from harness import numbers, options_of

CORES_MAX = 4
PROCESSES_MAX = 6
TIME_TO_LOOK_BUSY = 0.04
MASK_FIELDS = ("cpus", "borrowed_cpus", "fallback_cpus")
Process = subprocess.Popen[str]


@dataclass
class Held:
    process: Process | None  # None for a reservation, and once the job has died
    parent: str | None = None
    reserved: bool = False
    firm_cpus: str | None = None


def mask_of(lease: Json) -> set[int]:
    return set().union(*(numbers(lease.get(key, "")) for key in MASK_FIELDS))


class Model:
    def __init__(self, site: Site, dice: random.Random) -> None:
        self.site, self.dice, self.seen = site, dice, Counter[str]()
        self.client = site.start()
        allowed = os.sched_getaffinity(0)
        topology = self.client.call("GetTopology")
        cores = [numbers(core["cpus"]) & allowed for core in topology["cores"]]
        self.cpus = {min(core) for core in [*filter(None, cores)][:CORES_MAX]}
        os.sched_setaffinity(0, self.cpus)
        self.held: dict[str, Held] = {}
        self.leases: dict[str, Json] = {}
        self.loose: dict[Process, set[int]] = {}  # without a lease, and the mask that each keeps
        self.bystander = self.start_plain()

    @staticmethod
    def start_plain() -> Process:
        return subprocess.Popen(["cat"], stdin=subprocess.PIPE, text=True)

    def jobs(self) -> list[str]:
        return [name for name, held in self.held.items() if held.process]

    def judge(self, status: int, size: int, errors: str, parent: str | None = None) -> None:
        """Between what is free and what is not firmly held, it depends on what can be shrunk."""
        reach = numbers(self.leases[parent]["cpus"]) if parent else self.cpus
        others = [lease for lease in self.leases.values() if lease["parent"] == parent]
        free = reach.difference(*(numbers(x["cpus"]) for x in others if x["kind"] != "shared"))
        soft = reach.difference(*(numbers(x["cpus"]) for x in others if x["kind"] == "firm"))
        # At any moment, the service may give shared leases free cores of their own.
        sure = len(free) - sum(x["cores"] for x in others if x["kind"] == "shared")
        allowed = [0] * (size <= len(soft)) + [75] * (size > max(sure, 0))
        assert status in allowed, (status, size, errors, self.leases)
        self.seen["refused" if status else "granted"] += 1

    def run(self) -> None:
        reservations = [name for name, held in self.held.items() if held.reserved]
        parent = self.dice.choice(self.jobs()) if self.jobs() and self.dice.random() < 0.3 else None
        size = 1 if parent else self.dice.choice([1, 1, len(self.cpus)])
        ways = [["--cores", str(size)], [], ["--cores", str(size), "--if-full=share"]]
        ways += [[], [], ["--min-cores", str(size)], ["--background"]]
        if reservations and not parent:
            ways.append(["--lease", self.dice.choice(reservations)])
        options = self.dice.choice(ways)
        if parent and self.leases[parent]["kind"] == "background":
            return
        busy = options == [] and self.dice.random() < 0.7
        job = self.site.launch(*options, parent=parent or "", busy=busy)
        name = job.stdout.readline().strip()
        errors = "" if name else job.communicate()[1]
        self.judge(job.returncode or 0, size if options is ways[0] else 0, errors, parent)
        if name:
            self.held[name] = Held(job, parent)
        if name and busy:
            time.sleep(TIME_TO_LOOK_BUSY)

    def reserve(self) -> None:
        budget = {"cpus": ",".join(map(str, self.cpus))}
        reply = self.client.attempt("Reserve", request={"cores": 1}, budget=budget, ttl=24 * HOUR)
        self.judge({None: 0, "NoRoom": 75}[reply["error"]], 1, str(reply))
        if not reply["error"]:
            self.held[reply["placements"][0]["lease"]] = Held(None, reserved=True)

    def forget(self, name: str) -> Held:
        gone = self.held.pop(name)
        for held in self.held.values():
            held.parent = gone.parent if held.parent == name else held.parent
        return gone

    def release(self) -> None:
        if self.held:
            name = self.dice.choice(list(self.held))
            self.client.call("Release", lease=name)
            if process := self.forget(name).process:
                self.loose[process] = os.sched_getaffinity(process.pid)

    def die(self) -> None:
        victims = [*self.loose, *(self.held[name].process for name in self.jobs())]
        if victims:
            victim = self.dice.choice(victims)
            victim.send_signal(self.dice.choice([signal.SIGKILL, signal.SIGTERM]))
            victim.communicate()
            self.loose.pop(victim, None)
            for held in self.held.values():
                held.process = None if held.process is victim else held.process

    def command(self, *words: str) -> tuple[int, str]:
        command = self.site.spawn(*words)
        errors = command.communicate(timeout=PATIENCE)[1]
        return command.returncode, errors

    def adopt(self) -> None:
        process = self.start_plain()
        status, errors = self.command("repin", str(process.pid), "--cores", "1")
        self.judge(status, 1, errors)
        leases = self.client.call("GetStatus")["leases"]
        if status == 0:
            (name,) = (lease["lease"] for lease in leases if lease["pid"] == process.pid)
            self.held[name] = Held(process)
        else:
            self.loose[process] = self.cpus

    def movable(self) -> list[str]:
        parents = {held.parent for held in self.held.values()}
        alone = [name for name in self.jobs() if not self.held[name].parent and name not in parents]
        return [name for name in alone if self.leases[name]["kind"] != "background"]

    def repin(self) -> None:
        if self.movable():
            name, cpu = self.dice.choice(self.movable()), self.dice.choice(sorted(self.cpus))
            held = self.held[name]
            status, errors = self.command("repin", str(held.process.pid), "--on-cpus", str(cpu))
            kinds = {
                lease["kind"]
                for other, lease in self.leases.items()
                if other != name and not lease["parent"]
                if cpu in numbers(lease["cpus"]) or lease["kind"] == "shared"
            }
            assert status in [0] * ("firm" not in kinds) + [75] * bool(kinds), errors
            held.firm_cpus = held.firm_cpus if status else str(cpu)

    def unpin(self) -> None:
        if self.movable():
            process = self.forget(self.dice.choice(self.movable())).process
            status, errors = self.command("unpin", str(process.pid))
            assert status == 0, errors
            self.loose[process] = os.sched_getaffinity(process.pid)
            assert self.loose[process] >= self.cpus

    def reload(self) -> None:
        assert self.site.reload(self.site.config.read_text())

    def restart(self) -> None:
        self.site.stop(self.dice.choice([signal.SIGTERM, signal.SIGKILL]))
        if self.dice.random() < 0.5:
            self.die()
        self.client = self.site.start()
        leases = self.client.call("GetStatus")["leases"]
        for lease in filter(lambda x: x["kind"] == "background", leases):
            for owner in filter(lambda x: x["parent"] == lease["parent"], leases):
                lent = numbers(lease["borrowed_cpus"]) & numbers(owner["cpus"])
                assert not lent or "use" in owner, f"a loan has outlasted the service: {leases}"

    def kernel_agrees(self) -> bool:
        self.leases = {x["lease"]: x for x in self.client.call("GetStatus")["leases"]}
        self.seen["loans"] += any(x["cpus"] and x["borrowed_cpus"] for x in self.leases.values())
        check_no_core_doubled(list(self.leases.values()))
        actual = {name: lease["parent"] for name, lease in self.leases.items()}
        assert actual == {name: held.parent for name, held in self.held.items()}, self.leases
        return all(
            os.sched_getaffinity(self.held[name].process.pid) == mask_of(self.leases[name])
            for name in self.jobs()
        )

    def check(self) -> None:
        # The lease of a job that has died lasts while another draws on it.
        for name, held in reversed(list(self.held.items())):
            drawn_on = any(other.parent == name for other in self.held.values())
            if not (held.process or held.reserved or drawn_on):
                self.forget(name)
        eventually(self.kernel_agrees, "each job has its lease's CPUs")
        for name, lease in self.leases.items():
            held = self.held[name]
            assert held.firm_cpus in (None, lease["cpus"]), f"a firm lease has moved: {lease}"
            steady = not held.parent or self.held[held.parent].firm_cpus
            held.firm_cpus = lease["cpus"] if lease["kind"] == "firm" and steady else None
            assert not held.process or lease["pid"] == held.process.pid
            assert (lease["kind"] == "background") == (lease["cores"] == 0), lease
            assert lease["kind"] != "firm" or not lease["borrowed_cpus"], lease
            for firm in filter(lambda x: x["kind"] == "firm", self.leases.values()):
                if lease["kind"] == "elastic" and firm["parent"] == lease["parent"]:
                    assert not mask_of(lease) & mask_of(firm), self.leases
            if lease["parent"]:
                assert numbers(lease["cpus"]) <= numbers(self.leases[lease["parent"]]["cpus"])
        for process, mask in [(self.bystander, self.cpus), *self.loose.items()]:
            assert os.sched_getaffinity(process.pid) == mask, "a process without a lease has moved"

    def step(self) -> None:
        room = len(self.held) + len(self.loose) < PROCESSES_MAX
        weights = {self.run: 30 * room, self.adopt: 6 * room, self.reserve: 4 * room, self.die: 30}
        weights |= {self.release: 6, self.repin: 12, self.unpin: 4, self.reload: 1, self.restart: 4}
        (action,) = self.dice.choices(list(weights), list(weights.values()))
        self.seen[action.__name__] += 1
        action()
        self.check()


def main() -> None:
    count, dice = options_of(__doc__)
    with new_site() as site:
        model = Model(site, dice)
        for _ in range(count):
            model.step()
        site.stop(signal.SIGTERM)
        print(dict(model.seen))


if __name__ == "__main__":
    main()
