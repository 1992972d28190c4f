"""The varlink package from PyPI, as a peer of the service.

varlink-peer.py call SOCKET          calls every method, and checks each reply against its type
varlink-peer.py compare OLD NEW      fails unless the interface NEW only adds to OLD
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import varlink
from varlink.scanner import _Array, _CustomType, _Dict, _Error, _Maybe, _Method, _Struct

MANAGER = "io.numapin.Manager"
MEASUREMENT = {"workload": "encoder", "shape": "128x3072x768", "cpus": "0", "gflops": 50}


def check(interface: Any, kind: Any, value: Any, where: str) -> None:
    """The package itself drops unknown fields and overlooks missing ones, so this is stricter."""
    if isinstance(kind, _Maybe):
        if value is not None:
            check(interface, kind.element_type, value, where)
    elif isinstance(kind, _CustomType):
        check(interface, interface.members[kind.name].type, value, where)
    elif isinstance(kind, _Struct):
        assert isinstance(value, dict), f"{where} is {value!r}"
        assert set(value) <= set(kind.fields), f"{where} has {set(value) - set(kind.fields)}"
        for name, field in kind.fields.items():
            check(interface, field, value.get(name), f"{where}.{name}")
    elif isinstance(kind, (_Array, _Dict)):
        assert type(value) is (list if isinstance(kind, _Array) else dict), f"{where} is {value!r}"
        for item in value if isinstance(value, list) else value.values():
            check(interface, kind.element_type, item, f"{where}[]")
    else:
        allowed = (int, float) if isinstance(kind, float) else (type(kind),)
        assert type(value) in allowed, f"{where} is {value!r}"


class Tap(socket.socket):
    """A connection that keeps the bytes which pass, so that replies are judged as they came."""

    def __init__(self, path: str) -> None:
        super().__init__(socket.AF_UNIX)
        self.connect(path)
        self.sent = self.received = b""

    def sendall(self, data: Any, flags: int = 0) -> None:
        self.sent += data
        super().sendall(data, flags)

    def recv(self, size: int, flags: int = 0) -> bytes:
        data = super().recv(size, flags)
        self.received += data
        return data

    def exchanges(self) -> Iterator[tuple[str, dict[str, Any]]]:
        methods = [json.loads(call)["method"] for call in self.sent.split(b"\0")[:-1]]
        for reply in map(json.loads, self.received.split(b"\0")[:-1]):
            yield methods[0] if reply.get("continues") else methods.pop(0), reply


def refused(name: str, method: Any, *arguments: Any, **keywords: Any) -> None:
    try:
        method(*arguments, **keywords)
    except varlink.VarlinkError as error:
        assert error.error() == f"{MANAGER}.{name}", error
    else:
        raise AssertionError(f"{method.__name__} did not raise {name}")


def call_store(numapin: Any) -> None:
    fingerprint = numapin.GetTopology()["fingerprint"]
    *_, last = numapin.Probe(request={"workload": "small"}, time_limit=1_000_000, _more=True)
    assert last["fingerprint"] == fingerprint
    numapin.ForgetRecords()
    numapin.StageRecords([MEASUREMENT | {"fingerprint": fingerprint, "gflops": 1}])
    assert numapin.ImportRecords([MEASUREMENT | {"fingerprint": fingerprint}])["imported"] == 1
    assert numapin.ListRecords()["measurements"][0]["gflops"] == 50

    assert numapin.SaveProfile({"name": "one", "cores": 1, "env": {"A": "b"}})["saved"] == 1
    profile = {"name": "two", "cores": 1, "fingerprint": fingerprint}
    assert numapin.ImportProfiles([profile])["imported"] == 1
    assert len(numapin.ListProfiles()["profiles"]) == 2
    assert numapin.ForgetProfiles(all=True)["forgotten"] == 2


def call_leases(numapin: Any, watcher: Any) -> None:
    events = watcher.Watch(_more=True)
    assert next(events) | {"time": 0} == {"event": "snapshot", "leases": [], "time": 0}
    assert numapin.Plan({"cores": 1})["expected_gflops"] == 50
    assert numapin.GetCapacity({"all_cores": True})["jobs"] == 1

    lease = numapin.Reserve(request={"all_cores": True}, key="k")["placements"][0]["lease"]
    assert next(events)["leases"][0]["lease"] == lease
    assert numapin.GetCapacity({"cores": 1})["jobs"] == 0
    assert numapin.GetMetrics()["nodes"][0]["free_cores"] == 0
    refused("NoRoom", numapin.Reserve, {"cores": 1})
    refused("NeverFits", numapin.Plan, {"cores": 8000})
    refused("InvalidRequest", numapin.Plan, {"dtype": "fp8"})
    numapin.Release(lease)
    assert next(events)["why"] == "released"
    refused("NotFound", numapin.Release, lease)


def call_jobs(numapin: Any) -> None:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job:
        placement = numapin.Launch(request={"cores": 1}, pid=job.pid)["placements"][0]
        assert os.sched_getaffinity(job.pid) == {int(placement["cpus"])}
        assert numapin.GetStatus()["leases"][0]["pid"] == job.pid
        assert numapin.Repin(pid=job.pid)["busy_threads"] == 0
        numapin.Pause()
        assert numapin.GetStatus()["paused"]
        numapin.Resume()
        assert numapin.GetHistory()["jobs"][0]["lease"] == placement["lease"]
        numapin.CountMigration(placement["lease"], 4096)
        assert numapin.GetStatus()["migrated_bytes"] == 4096
        assert numapin.Unpin(job.pid)["lease"] == placement["lease"]
    refused("NoSuchProcess", numapin.Launch, pid=job.pid)


def call(path: str) -> None:
    client = varlink.Client(f"unix:{path}")
    names = client.get_interfaces()
    assert names == ["org.varlink.service", MANAGER]
    interfaces = {name: client.get_interface(name) for name in names}
    taps = [Tap(path) for _ in range(3)]

    service = client.open("org.varlink.service", connection=taps[0])
    assert service.GetInfo()["product"] == "numapind"
    for name in names:
        interfaces[name] = varlink.Interface(service.GetInterfaceDescription(name)["description"])
    numapin = client.open(MANAGER, connection=taps[1])
    call_store(numapin)
    call_leases(numapin, client.open(MANAGER, connection=taps[2]))
    call_jobs(numapin)

    uncalled = {
        f"{name}.{member.name}"
        for name, interface in interfaces.items()
        for member in interface.members.values()
        if isinstance(member, _Method)
    }
    for method, reply in (exchange for tap in taps for exchange in tap.exchanges()):
        full_name = reply.get("error", method)
        name, _, member_name = full_name.rpartition(".")
        member = interfaces[name].members[member_name]
        kind = member.type if isinstance(member, _Error) else member.out_type
        check(interfaces[name], kind, reply["parameters"], full_name)
        uncalled.discard(full_name)
    assert not uncalled, f"add a call that succeeds for {sorted(uncalled)}"


def spell(kind: Any) -> str:
    for wrapper, prefix in ((_Maybe, "?"), (_Array, "[]"), (_Dict, "[string]")):
        if isinstance(kind, wrapper):
            return prefix + spell(kind.element_type)
    return kind.name if isinstance(kind, _CustomType) else type(kind).__name__


def fields_of(interface: Any) -> dict[str, dict[str, str]]:
    """Each struct of the interface, by a name such as "Lease", "Plan in" or "Plan out"."""
    structs = {}
    for name, member in interface.members.items():
        if isinstance(member, _Method):
            structs |= {f"{name} in": member.in_type, f"{name} out": member.out_type}
        else:
            structs[name] = member.type
    return {
        name: {field: spell(kind) for field, kind in struct.fields.items()}
        for name, struct in structs.items()
    }


def breaks(old: dict[str, dict[str, str]], new: dict[str, dict[str, str]]) -> Iterator[str]:
    inputs = [name for name in old if name.endswith(" in")]
    for name in inputs:
        used = (kind.rpartition("]")[2].lstrip("?") for kind in old[name].values())
        inputs.extend([kind for kind in used if kind in old and kind not in inputs])
    for name, fields in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        for field, kind in fields.items():
            if new[name].get(field) != kind:
                yield f"{name}: {field} was {kind}, and is {new[name].get(field, 'gone')}"
        for field, kind in new[name].items():
            if field not in fields and name in inputs and not kind.startswith("?"):
                yield f"{name}: the new {field} is not optional"


def compare(*paths: str) -> None:
    old, new = (fields_of(varlink.Interface(Path(path).read_text())) for path in paths)
    sys.exit("\n".join(breaks(old, new)) or None)


if __name__ == "__main__":
    if sys.argv[1] == "call":
        call(sys.argv[2])
    else:
        compare(*sys.argv[2:])
