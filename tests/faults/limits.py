#!/usr/bin/env python3
"""limits.py CASE: goes far past a limit, as a user who is no administrator where that matters."""

import contextlib
import os
import resource
import signal
import socket
import sqlite3
import sys
from collections.abc import Iterator

from harness import HOUR, Client, Site, eventually, new_site

NOBODY = 65534
MIB = 1 << 20
RECORD = {"shape": "1x1x1", "cores": 1, "gflops": 1}


@contextlib.contextmanager
def as_nobody(site: Site) -> Iterator[None]:
    site.folder.chmod(0o755)
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def refusal(client: Client, data: bytes) -> str:
    with contextlib.suppress(ConnectionError):
        client.send(data)
    reply = client.receive()
    assert reply["error"] in ("InvalidRequest", "LimitReached", "NeverFits"), reply
    return reply["message"]


def arguments(site: Site) -> None:
    """Each value just past its limit, and far past it."""
    many = [RECORD | {"shape": f"{m}x1x1"} for m in range(1, 4098)]
    profiles = [{"name": f"p{i}", "cores": 1} for i in range(257)]
    for method, parameters, cause in [
        ("Plan", {"request": {"cores": 8193}}, "8192"),
        ("Plan", {"request": {"instances": 1 << 62}}, "8192"),
        ("Plan", {"request": {"instances": 8192, "workers": 8192, "cores": 8192}}, "never fit"),
        ("Plan", {"request": {"on_cpus": "0-8192"}}, "8192"),
        ("Plan", {"request": {"on_cpus": "0-8191," * 500000 + "x"}}, "on"),
        ("Plan", {"request": {"shape": "65536x65536x1"}}, "4 GiB"),
        ("Plan", {"request": {"profile": "p" * 128}}, "127"),
        ("Plan", {"records": many}, "4096"),
        ("Reserve", {"key": "k" * 128}, "127"),
        ("ImportRecords", {"measurements": many}, "4096"),
        ("ImportProfiles", {"profiles": profiles}, "256"),
    ]:
        message = refusal(Client(site.socket), Client.encode(method, **parameters))
        assert cause in message, message


def endless(site: Site) -> None:
    """The refusal comes while the message is still being sent."""
    client, sent = Client(site.socket), 0
    with contextlib.suppress(ConnectionError):
        while sent < 1024 * MIB:
            sent += client.socket.send(b"[" * MIB)
    assert sent < 8 * MIB and "4 MiB" in client.receive()["message"]


def hoard(site: Site) -> None:
    with as_nobody(site):
        clients = [Client(site.socket) for _ in range(100)]
    for client in clients:
        with contextlib.suppress(ConnectionError):
            client.send(b" " * 3 * MIB)
    assert "16 MiB" in clients[-1].receive()["message"]


def waiters(site: Site) -> None:
    """Each waits with thousands of records."""
    Client(site.socket).call("Reserve", request={"all_cores": True}, ttl=HOUR)
    records = [RECORD | {"shape": f"{m}x1x1"} for m in range(1, 4097)]
    call = Client.encode("Reserve", True, request={"cores": 1}, if_full="wait", records=records)
    with as_nobody(site):
        clients = [Client(site.socket) for _ in range(64)]
    replies = []
    for client in clients:
        with contextlib.suppress(ConnectionError):
            client.send(call)
        replies.append(client.receive())
    assert not replies[0]["error"] and "16 MiB" in replies[-1].get("message", ""), replies[-1]


def counts(site: Site) -> None:
    assert site.reload("[limits]\nmax-connections = 3\nmax-leases = 2\nmax-waiting = 1\n")
    with as_nobody(site):
        first, second, third, fourth = (Client(site.socket) for _ in range(4))
    assert "3 connections" in fourth.receive()["message"]
    assert "at most" in refusal(first, Client.encode("Reserve", ttl=HOUR + 1))
    assert "2 leases" in refusal(first, Client.encode("Reserve", request={"instances": 3}))
    first.call("Reserve", request={"all_cores": True})
    second.call("Reserve", more=True, request={"cores": 1}, if_full="wait")
    assert "1 request" in refusal(third, Client.encode("Reserve", if_full="wait"))


def hang_ups(site: Site) -> None:
    """Calls for a locked database, whose callers do not wait."""
    client = Client(site.socket)
    client.call("ImportRecords", measurements=[RECORD])
    records = [RECORD | {"shape": f"{m}x1x1"} for m in range(1, 201)]
    call = Client.encode("ImportRecords", measurements=records)
    with contextlib.closing(sqlite3.connect(site.state / "numapin.db")) as database:
        database.execute("BEGIN EXCLUSIVE")
        for _ in range(600):
            Client(site.socket).send(call)
            client.call("GetStatus")
    client.call("ImportRecords", measurements=[RECORD])


def crowd(site: Site) -> None:
    """1,000 connections that are idle, half-written or slow, and a launch beside them."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    descriptors = f"/proc/{site.service.pid}/fd"
    before, call = len(os.listdir(descriptors)), Client.encode("GetStatus")
    clients = [Client(site.socket) for _ in range(1000)]
    for index, client in enumerate(clients):
        client.send(call[: index % 3 * 10])
    for index, client in enumerate(clients[:30]):
        job = site.launch("--cores", "1")
        assert job.communicate()[0].strip() and job.returncode == 0
        client.send(call[index % 3 * 10:])
        assert not client.receive()["error"]
    for client in clients:
        client.socket.shutdown(socket.SHUT_RDWR)
    eventually(lambda: len(os.listdir(descriptors)) <= before, "descriptors close")


def main(name: str) -> None:
    case = {f.__name__: f for f in (arguments, endless, hoard, waiters, counts, hang_ups, crowd)}
    with new_site() as site:
        client = site.start(*([] if name == "crowd" else ["--topology", "core:8 pu:1"]))
        # Only a reply shows that the service has taken this connection, which cases count.
        client.call("GetStatus")
        case[name](site)
        client.call("GetStatus")
        print(f"the service's peak was {site.memory('VmHWM') // MIB} MiB")
        assert site.memory("VmHWM") < 96 * MIB or site.is_sanitized()
        site.stop(signal.SIGTERM)


if __name__ == "__main__":
    main(*sys.argv[1:])
