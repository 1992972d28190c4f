"""What the kill tests have been promised, and the audit of it."""

import contextlib
import itertools
import os
import shutil
import sqlite3

from harness import Json, Site, children_of, eventually

SLOTS = 32


class Promises:
    """Each record and profile carries a serial number, which only grows in its slot."""

    def __init__(self) -> None:
        self.serials = itertools.count(1)
        self.acknowledged: dict[str, int] = {}

    def new_record(self) -> Json:
        serial = next(self.serials)
        return {"shape": f"{serial % SLOTS + 1}x7x7", "cpus": "0", "gflops": serial}

    def new_profile(self) -> Json:
        serial = next(self.serials)
        return {"name": f"p{serial % SLOTS}", "cores": 1, "speedup": serial}

    @staticmethod
    def entry(item: Json) -> tuple[str, int]:
        if "shape" in item:
            return item["shape"], item["gflops"]
        return item["name"], item["speedup"]

    def acknowledge(self, item: Json) -> None:
        slot, serial = self.entry(item)
        self.acknowledged[slot] = serial

    def check(self, items: list[Json]) -> None:
        stored = dict(map(self.entry, items))
        for slot, serial in self.acknowledged.items():
            assert stored.get(slot, 0) >= serial, f"{slot} has lost number {serial}: {stored}"


def check_database(site: Site) -> None:
    """On a copy, which leaves a journal that a kill left behind for numapind to play back."""
    assert not [*site.state.glob("*corrupt*"), *site.state.glob("leases/*/*.damaged")]
    copy = site.folder / "copy"
    copy.mkdir()
    for file in site.state.glob("*.db*"):
        shutil.copy(file, copy)
    for file in copy.glob("*.db"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    shutil.rmtree(copy)


def check_no_orphans(known: set[int]) -> None:
    """No probe or embedded daemon outlives the process that it worked for."""
    eventually(lambda: children_of(os.getpid()).keys() <= known, "every orphan has exited")
    while (child := peek_at_exited()) and child not in known:
        os.waitpid(child, 0)


def peek_at_exited() -> int:
    with contextlib.suppress(ChildProcessError):
        child = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return child.si_pid if child else 0
    return 0
