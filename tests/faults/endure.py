#!/usr/bin/env python3
"""Sends COUNT requests, good and bad, and checks that memory and descriptors stay flat."""

import os
import random
import signal
from pathlib import Path

from harness import Client, Site, eventually, new_site, options_of

MACHINE = "pack:2 numa:1 l3:1 core:8 pu:2"
RECORD = {"workload": "encoder", "shape": "128x3072x768", "cpus": "0,2", "gflops": 100}
# Over a million requests, the smallest block that malloc() hands out passes this if one call in
# fifty loses it.
GROWTH_MAX = 256 << 10
CALLS = [
    Client.encode("GetStatus"),
    Client.encode("GetTopology"),
    Client.encode("GetMetrics"),
    Client.encode("GetCapacity", request={"cores": 4}),
    Client.encode("ListProfiles"),
    Client.encode("Plan"),
    Client.encode("Plan", request={"cores": 2, "instances": 2}, records=[RECORD]),
    Client.encode("Plan", request={"cores": 99}),
    Client.encode("Plan", request={"cores": "many"}),
    Client.encode("Reserve", request={"cores": 1}, ttl=1),
    Client.encode("Release", lease="none"),
    Client.encode("Launch"),
    Client.encode("Nonesuch"),
]
LAST_WORDS = [
    b"",
    b'{"method":',
    b"not JSON\0",
    Client.encode("Watch", more=True),
    Client.encode("ListRecords"),
    Client.encode("Reserve", request={"cores": 16}, if_full="wait", ttl=1),
]


def converse(site: Site, dice: random.Random, count: int) -> None:
    while count > 0:
        client, calls = Client(site.socket), dice.choices(CALLS, k=dice.randint(1, 100))
        lease = client.call("Reserve", request={"cores": 1}, if_full="share")["placements"][0]
        client.send(b"".join(calls))
        unanswered = len(calls)
        while unanswered:
            data = client.socket.recv(1 << 20)
            assert data, "the service hung up"
            unanswered -= data.count(b"\0")
        Client(site.socket).send(dice.choice(LAST_WORDS))
        client.call("Release", lease=lease["lease"])
        count -= len(calls) + 3


def main() -> None:
    count, dice = options_of(__doc__)
    with new_site() as site:
        client = site.start("--topology", MACHINE)
        client.call("ImportRecords", measurements=[RECORD])
        client.call("GetMetrics")  # Its thread starts with the first call, and stays.
        process = Path(f"/proc/{site.service.pid}")
        descriptors = len(os.listdir(process / "fd"))
        sizes = []
        for _ in range(10):
            converse(site, dice, count // 10)
            eventually(lambda: len(os.listdir(process / "fd")) <= descriptors, "descriptors close")
            sizes.append(site.memory("RssAnon"))
            site.log.write_text("")
        print(f"{descriptors} descriptors; KiB after each tenth:", *(size >> 10 for size in sizes))
        assert min(sizes[-2:]) - max(sizes[:2]) < GROWTH_MAX or site.is_sanitized()
        site.stop(signal.SIGTERM)


if __name__ == "__main__":
    main()
