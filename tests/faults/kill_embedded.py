#!/usr/bin/env python3
"""Kills an embedded client, its daemon or both COUNT times, while others work on the same state."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter

from audit import Promises, check_database, check_no_orphans
from harness import PATIENCE, Json, Site, check_no_core_doubled, new_site, options_of

Process = subprocess.Popen[str]


class Trial:
    def __init__(self, site: Site, dice: random.Random) -> None:
        self.site, self.dice, self.seen = site, dice, Counter[str]()
        self.promises = Promises()
        self.jobs: dict[Process, str] = {}

    def start_import(self, kind: str, item: Json) -> Process:
        file = self.site.folder / f"{kind}.json"
        file.write_text(json.dumps([item]))
        return self.site.spawn(kind, "import", str(file))

    def daemon_of(self, client: Process) -> int | None:
        """A pidfd, since the client may reap its daemon at any moment."""
        with contextlib.suppress(OSError):
            with open(f"/proc/{client.pid}/task/{client.pid}/children") as children:
                for pid in children.read().split():
                    pidfd = os.pidfd_open(int(pid))
                    children.seek(0)
                    if pid in children.read().split():
                        return pidfd
                    os.close(pidfd)
        return None

    def strike(self, victim: Process) -> bool:
        """Returns whether it found the client at work with its daemon."""
        while (daemon := self.daemon_of(victim)) is None:
            with open(f"/proc/{victim.pid}/stat") as stat:
                if "(numapin) " not in (line := stat.read()) or ") Z " in line:
                    return False
            time.sleep(0.0002)
        time.sleep(self.dice.random() * self.dice.choice([0.002, 0.01, 0.05]))
        whom = self.dice.choice(["client", "daemon", "both"])
        try:
            signal.pidfd_send_signal(daemon, 0 if whom == "client" else signal.SIGKILL)
        except ProcessLookupError:
            return False
        finally:
            os.close(daemon)
        if whom != "daemon":
            os.kill(victim.pid, signal.SIGKILL)
        self.seen[f"killed {whom}"] += 1
        return True

    def play(self) -> bool:
        record, profile = self.promises.new_record(), self.promises.new_profile()
        starters = {
            "run": lambda: self.site.launch("--cores", "1"),
            "unsized run": self.site.launch,
            "records": lambda: self.start_import("records", record),
            "profiles": lambda: self.start_import("profiles", profile),
        }
        names = self.dice.sample(list(starters), 3)
        starters["probe"] = lambda: self.site.spawn("probe", "--workload", "small")
        names += ["probe"] * (self.dice.random() < 0.1)
        clients = {name: starters[name]() for name in names}
        victim = clients[names[-1]]
        struck = self.strike(victim)

        for name, client in clients.items():
            lease = client.stdout.readline().strip() if "run" in name else ""
            if lease and not (struck and client is victim):
                self.jobs[client] = lease
                self.seen["jobs"] += 1
                continue
            errors = client.communicate(timeout=PATIENCE)[1]
            assert client.returncode in (0, 75) or (struck and client is victim), (name, errors)
            assert client.returncode <= 0 or errors.startswith("numapin: "), (name, errors)
            if client.returncode == 0 and name in ("records", "profiles"):
                self.promises.acknowledge(record if name == "records" else profile)
                self.seen[name] += 1
        return struck

    def audit(self) -> None:
        check_no_orphans({job.pid for job in self.jobs})
        check_database(self.site)
        leases = self.site.ask("status")["leases"]
        check_no_core_doubled(leases)
        expected = {name: job.pid for job, name in self.jobs.items()}
        assert {lease["lease"]: lease["pid"] for lease in leases} == expected, (leases, expected)
        self.promises.check(
            self.site.ask("records")["measurements"] + self.site.ask("profiles")["profiles"]
        )
        for job in self.dice.sample(list(self.jobs), self.dice.randint(0, len(self.jobs))):
            job.kill()
            job.communicate()
            del self.jobs[job]


def main() -> None:
    count, dice = options_of(__doc__)
    with new_site() as site:
        trial = Trial(site, dice)
        while count > 0:
            count -= trial.play()
            trial.audit()
        print(dict(trial.seen))


if __name__ == "__main__":
    main()
