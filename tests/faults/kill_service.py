#!/usr/bin/env python3
"""Kills a busy service COUNT times, and holds the next one to all that had been acknowledged."""

import contextlib
import random
import select
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from audit import Promises, check_database, check_no_orphans
from harness import HOUR, Client, Json, Site, check_no_core_doubled, children_of
from harness import new_site, options_of

JOBS_MAX = 4


class Trial:
    def __init__(self, site: Site, dice: random.Random) -> None:
        self.site, self.dice, self.seen = site, dice, Counter[str]()
        self.promises = Promises()
        self.reserved: dict[str, str] = {}  # the CPUs of each acknowledged reservation
        self.asked: Json | None = None  # a Reserve, and a Release, whose answers are outstanding
        self.releasing: str | None = None
        self.jobs: dict[subprocess.Popen[str], str | None] = {}

    def finish_lease_call(self, client: Client) -> None:
        if self.asked:
            reply = client.attempt("Reserve", **self.asked)
            if reply["error"] not in ("NoRoom", "NeverFits"):
                assert len(reply["placements"]) == self.asked["request"]["instances"], reply
                self.reserved |= {p["lease"]: p["cpus"] for p in reply["placements"]}
                self.seen["reservations"] += 1
        if self.releasing:
            assert client.attempt("Release", lease=self.releasing)["error"] in (None, "NotFound")
        self.asked = self.releasing = None

    def churn_leases(self, client: Client, dice: random.Random) -> None:
        while True:
            if len(self.reserved) > dice.randint(0, 6):
                self.releasing = dice.choice(list(self.reserved))
                del self.reserved[self.releasing]
            else:
                request = {"cores": 1, "instances": dice.choice([1, 2])}
                self.asked = {"request": request, "if_full": dice.choice(["fail", "share"])}
                self.asked |= {"key": f"{dice.getrandbits(64):x}", "ttl": 24 * HOUR}
            self.finish_lease_call(client)

    def churn_store(self, client: Client, dice: random.Random) -> None:
        while True:
            if dice.random() < 0.5:
                client.call("ImportRecords", measurements=[item := self.promises.new_record()])
            else:
                client.call("SaveProfile", profile=(item := self.promises.new_profile()))
            self.promises.acknowledge(item)
            self.seen["records and profiles"] += 1

    def churn_probes(self, client: Client, dice: random.Random) -> None:
        while client.attempt("Probe", request={"workload": "small"})["error"] in (None, "NoRoom"):
            time.sleep(0.002)
        raise AssertionError("a probe has failed")

    def end(self, job: subprocess.Popen[str]) -> None:
        job.kill()
        job.communicate()
        del self.jobs[job]

    def free_every_core(self) -> None:
        for job in list(self.jobs):
            self.end(job)
        while self.reserved:
            Client(self.site.socket).call("Release", lease=self.reserved.popitem()[0])

    def churn_jobs(self) -> None:
        if len(self.jobs) == JOBS_MAX:
            self.end(self.dice.choice(list(self.jobs)))
        if_full = self.dice.choice(["fail", "share", "wait"])
        self.jobs[self.site.launch("--cores", "1", "--if-full", if_full)] = None

    def hear_jobs(self) -> None:
        for job, lease in list(self.jobs.items()):
            if not lease and select.select([job.stdout], [], [], 0)[0]:
                self.jobs[job] = job.stdout.readline().strip()
                self.seen["jobs" if self.jobs[job] else "launches that failed"] += 1
                if not self.jobs[job]:
                    errors = job.communicate()[1]
                    assert job.returncode in (75, 125) and errors.startswith("numapin: "), errors
                    del self.jobs[job]

    def strike(self) -> None:
        probing = self.dice.random() < 0.1
        churns = [self.churn_probes if probing else self.churn_leases, self.churn_store]
        if probing:
            self.free_every_core()
        with ThreadPoolExecutor() as pool:
            try:
                tasks = [
                    pool.submit(f, Client(self.site.socket), random.Random(self.dice.random()))
                    for f in churns
                ]
                if not probing:
                    self.churn_jobs()
                time.sleep(self.dice.uniform(0, 0.04))
                self.seen["kills beside a probe"] += bool(children_of(self.site.service.pid))
            finally:
                self.site.stop(signal.SIGKILL)
        for task in tasks:
            with contextlib.suppress(ConnectionError):
                task.result()
        check_no_orphans({job.pid for job in self.jobs})
        check_database(self.site)

    def audit(self, client: Client) -> None:
        self.finish_lease_call(client)
        self.hear_jobs()
        leases = client.call("GetStatus")["leases"]
        check_no_core_doubled(leases)
        assert self.reserved == {x["lease"]: x["cpus"] for x in leases if not x["pid"]}, leases
        assert {lease["pid"] for lease in leases} <= {None, *(job.pid for job in self.jobs)}
        for job, name in self.jobs.items():
            own = [lease["lease"] for lease in leases if lease["pid"] == job.pid]
            assert not name or own == [name], f"job {job.pid} was given {name}, and holds {own}"
        self.promises.check(
            client.call("ListRecords")["measurements"] + client.call("ListProfiles")["profiles"]
        )


def main() -> None:
    count, dice = options_of(__doc__)
    with new_site() as site:
        trial = Trial(site, dice)
        for _ in range(count):
            trial.audit(site.start())
            trial.strike()
        trial.audit(site.start())
        assert any(site.state.glob("*.db"))
        print(dict(trial.seen))


if __name__ == "__main__":
    main()
