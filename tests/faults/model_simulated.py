#!/usr/bin/env python3
"""Takes COUNT random steps on simulated hosts, and holds the service to a model after each."""

import random
import signal
import time
from collections import Counter

from harness import HOUR, Client, Json, Site, listed, new_site, numbers, options_of

MACHINES = [
    "core:3 pu:1",
    "pack:2 numa:1 l3:1 core:4 pu:2",
    "pack:2 l3:1 group:2 [numa] core:3 pu:2",
    "pack:1 numa:1 l3:4 core:4 pu:1",
    "pack:2 numa:1 l3:1 core:56 pu:2",
]
LEASES_MAX = 24


class Model:
    """Cores are indexes into the topology's. Which free ones a lease gets is not modelled."""

    def __init__(self, site: Site, machine: str, dice: random.Random, seen: Counter[str]) -> None:
        self.site, self.machine, self.dice, self.seen = site, machine, dice, seen
        self.client = site.start("--topology", machine)
        self.layout = self.client.call("GetTopology")["cores"]
        self.core_of = {c: i for i, core in enumerate(self.layout) for c in numbers(core["cpus"])}
        self.leases: dict[str, Json] = {}
        self.keys: dict[str, Json] = {}
        self.reserved: set[int] = set()
        self.pool_size = 0
        self.pool: Json | None = None
        self.waiter: tuple[Client, int] | None = None

    def cores(self, cpus: str) -> set[int]:
        return {self.core_of[cpu] for cpu in numbers(cpus)}

    def cpus(self, cores: set[int]) -> str:
        return listed({cpu for cpu, core in self.core_of.items() if core in cores})

    def usable(self) -> set[int]:
        return set(range(len(self.layout))) - self.reserved

    def free(self) -> set[int]:
        holders = [*self.leases.values(), *filter(None, [self.pool])]
        return self.usable().difference(*(h["held"] for h in holders if h["kind"] != "shared"))

    def size(self) -> int:
        return self.dice.randint(1, max(1, len(self.layout) // self.dice.choice([1, 3, 3, 8])))

    def admit(self, placement: Json, size: int, allowed: set[int], key: str = "") -> None:
        held = self.cores(placement["cpus"])
        assert placement["lease"] not in self.leases and len(held) == size and held <= allowed
        assert placement["kind"] == "shared" or held <= self.free(), "a core is held twice"
        self.leases[placement["lease"]] = placement | {"held": held, "key": key}

    def reserve(self, ttl: int = 24 * HOUR) -> list[str]:
        size, instances = self.size(), self.dice.choice([1, 1, 1, 2, 3])
        request, allowed = {"cores": size, "instances": instances}, self.usable()
        request |= {"smt": self.dice.random() < 0.2}
        if self.dice.random() < 0.3:
            node = self.layout[self.dice.choice(sorted(allowed))]["node"]
            allowed = {core for core in allowed if self.layout[core]["node"] == node}
            request |= {"on_nodes": str(node)}
        if self.dice.random() < 0.2:
            allowed = set(self.dice.sample(sorted(allowed), self.dice.randint(1, len(allowed))))
            request |= {"on_cpus": self.cpus(allowed)}
        share, key = self.dice.random() < 0.15, f"{self.dice.getrandbits(64):x}"
        asked = {"request": request, "if_full": "share" if share else "fail", "key": key}
        reply = self.client.attempt("Reserve", ttl=ttl, **asked)

        fits, expected = size * instances <= len(allowed & self.free()), None
        if size * instances > len(allowed):
            expected = "NeverFits"
        elif not share and (self.waiter or not fits):
            expected = "NoRoom"
        assert reply["error"] == expected, (asked, expected, reply)
        self.seen[expected or "granted"] += 1
        if expected:
            return []
        assert len(reply["placements"]) == instances
        assert fits == all(p["kind"] == "firm" for p in reply["placements"]), (asked, reply)
        for placement in reply["placements"]:
            self.admit(placement, size, allowed, key)
        self.keys[key] = asked
        return [placement["lease"] for placement in reply["placements"]]

    def repeat(self) -> None:
        keys = sorted({lease["key"] for lease in self.leases.values()} - {""})
        if keys:
            key = self.dice.choice(keys)
            reply = self.client.call("Reserve", **self.keys[key])
            expected = [name for name, lease in self.leases.items() if lease["key"] == key]
            assert [placement["lease"] for placement in reply["placements"]] == expected

    def release(self) -> None:
        name = self.dice.choice([*self.leases, "0123456789ab"])
        reply = self.client.attempt("Release", lease=name)
        assert reply["error"] == (None if self.leases.pop(name, None) else "NotFound"), reply

    def expire(self) -> None:
        # With a pool or a waiter in line, the order of several expiries would be a race.
        if self.waiter or (self.pool_size and not self.pool):
            return
        ttl = self.dice.randint(1, 2000)
        names = self.reserve(ttl)
        if names and self.dice.random() < 0.05:
            self.restart()
        time.sleep(ttl / 1e6 if names else 0)
        for name in names:
            del self.leases[name]
            self.seen["expired"] += 1

    def wait(self) -> None:
        size = len(self.free()) + self.dice.randint(1, 2)
        if self.waiter:
            self.waiter = None
            while self.client.call("GetStatus")["waiting"]:
                time.sleep(0.001)
        elif size <= len(self.usable()):
            client = Client(self.site.socket)
            asked = {"request": {"cores": size}, "if_full": "wait", "ttl": 24 * HOUR}
            assert client.call("Reserve", more=True, **asked)["placements"] == []
            self.waiter = client, size

    def reload(self) -> None:
        if self.dice.random() < 0.2:
            good = self.site.config.read_text()
            assert not self.site.reload("[planner]\nreserved-cpus = 0\n[pool p]\ncores = many\n")
            self.site.config.write_text(good)
            return
        self.reserved = set(self.dice.sample(range(len(self.layout)), self.dice.randint(0, 2)))
        size = self.dice.choice([0, self.pool_size, self.size()])
        if self.pool and (size != self.pool_size or self.pool["held"] & self.reserved):
            self.pool = None
        self.pool_size = size
        pool = f"[pool p]\ncores = {size}\n" if size else ""
        assert self.site.reload(f"[planner]\nreserved-cpus = {self.cpus(self.reserved)}\n{pool}")

    def restart(self) -> None:
        self.site.stop(self.dice.choice([signal.SIGTERM, signal.SIGKILL]))
        self.waiter = None
        self.client = self.site.start("--topology", self.machine)

    def settle(self, leases: dict[str, Json]) -> None:
        """Free cores go to a pool that has none, and then to the waiter."""
        if not self.pool and 0 < self.pool_size <= len(self.free()):
            (pool,) = (lease for lease in leases.values() if lease["state"] == "pool")
            held = self.cores(pool["cpus"])
            assert len(held) == self.pool_size and held <= self.free()
            self.pool = pool | {"held": held}
        if self.waiter and self.waiter[1] <= len(self.free()):
            (placement,) = self.waiter[0].receive()["placements"]
            self.admit(placement, self.waiter[1], self.free())
            self.waiter = None
            self.seen["granted after waiting"] += 1
        elif self.waiter and self.waiter[1] > len(self.usable()):
            assert self.waiter[0].receive()["error"] == "NeverFits"
            self.waiter = None

    def check(self) -> None:
        status = self.client.call("GetStatus")
        leases = {lease["lease"]: lease for lease in status["leases"]}
        self.settle(leases)
        holders = [*self.leases.values(), *filter(None, [self.pool])]
        actual = {name: (lease["kind"], lease["cpus"]) for name, lease in leases.items()}
        assert actual == {h["lease"]: (h["kind"], h["cpus"]) for h in holders}, (actual, holders)
        idle = self.usable().difference(*(holder["held"] for holder in holders))
        assert self.cores(status["free_cpus"]) == idle
        assert self.cores(status["reserved_cpus"]) == self.reserved
        assert status["waiting"] == bool(self.waiter)

    def step(self) -> None:
        weights = {self.reserve: 100 * (len(self.leases) < LEASES_MAX), self.release: 80}
        weights |= {self.repeat: 10, self.expire: 15, self.wait: 6, self.reload: 6, self.restart: 2}
        (action,) = self.dice.choices(list(weights), list(weights.values()))
        self.seen[action.__name__] += 1
        action()
        self.check()


def main() -> None:
    count, dice = options_of(__doc__)
    seen: Counter[str] = Counter()
    for machine in MACHINES:
        with new_site() as site:
            model = Model(site, machine, dice, seen)
            for _ in range(count // len(MACHINES)):
                model.step()
            site.stop(signal.SIGTERM)
    print(dict(seen))


if __name__ == "__main__":
    main()
