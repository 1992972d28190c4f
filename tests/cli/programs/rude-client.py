#!/usr/bin/env python3
"""rude-client.py SOCKET MANNER...: one connection in each manner. Prints "ready", and stays.

stall: sends half a call. deaf: calls, and never reads. flood: calls and reads without end.
heavy: floods with calls that take long to parse. hoard: sends 3 MiB of a call.
"""
import select
import socket
import sys

CALL = b'{"method":"io.numapin.Manager.GetTopology"}\0'
HEAVY = b'{"method":"io.numapin.Manager.Plan","parameters":{"x":[' + b"1," * 190000 + b"1]}}\0"
OPENING = {"stall": CALL[:20], "hoard": b'{"method":"' + b"a" * (3 << 20)}
ENDLESS = {"deaf": CALL * 100, "flood": CALL * 100, "heavy": HEAVY}


def main(path: str, *manners: str) -> None:
    links = {}
    for manner in manners:
        link = socket.socket(socket.AF_UNIX)
        link.connect(path)
        try:
            link.sendall(OPENING.get(manner, CALL))
        except OSError:  # The service has refused it.
            continue
        link.setblocking(False)
        links[link] = manner
    print("ready", flush=True)

    unsent = {link: b"" for link, manner in links.items() if manner in ENDLESS}
    while True:
        listening = [link for link in unsent if links[link] != "deaf"]
        readable, writable, _ = select.select(listening, unsent, [])
        for link in {*readable, *writable}:
            try:
                if link in readable:
                    link.recv(1 << 20)
                if link in writable:
                    data = unsent[link] or ENDLESS[links[link]]
                    unsent[link] = data[link.send(data):]
            except BlockingIOError:
                pass
            except OSError:
                del unsent[link]


main(*sys.argv[1:])
