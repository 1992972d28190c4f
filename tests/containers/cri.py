#!/usr/bin/python3
"""Calls containerd's CRI as kubelet does. A message is a dict from field numbers to values."""

import argparse
import sys
import uuid

import grpc
from google.protobuf.wrappers_pb2 import StringValue

HOST_NETWORK_OWN_PIDS = {1: 2, 2: 1}
PERIOD = 100_000


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(message):
    data = b""
    for field, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += varint(field << 3) + varint(value)
            else:
                body = value.encode() if isinstance(value, str) else encode(value)
                data += varint(field << 3 | 2) + varint(len(body)) + body
    return data


def call(method, request):
    """Returns the first field of the reply."""
    with grpc.insecure_channel("unix:///run/containerd/containerd.sock") as channel:
        stub = channel.unary_unary(
            f"/runtime.v1.RuntimeService/{method}", encode, StringValue.FromString
        )
        try:
            return stub(request, timeout=60).value
        except grpc.RpcError as error:
            sys.exit(error.details())


def pairs(words):
    return [dict(enumerate(word.split("=", 1), 1)) for word in words]


def create(options):
    name = uuid.uuid4().hex
    pod = {
        1: {1: "pod", 2: name, 3: "default"},
        7: pairs(options.annotation),
        8: {1: f"/kubepods/{options.qos}/pod{name}", 2: {1: HOST_NETWORK_OWN_PIDS}},
    }
    resources = {1: PERIOD, 2: int(options.limit * PERIOD), 3: options.shares, 6: options.cpuset}
    container = {
        1: {1: "main"},
        2: {1: "localhost/box:1"},
        3: options.command,
        6: pairs(options.env),
        7: [{1: folder, 2: folder, 3: 1} for folder in options.volume],
        15: {1: resources, 2: {3: HOST_NETWORK_OWN_PIDS}},
    }
    return call("CreateContainer", {1: call("RunPodSandbox", {1: pod}), 2: container, 3: pod})


def main():
    parser = argparse.ArgumentParser()
    verbs = parser.add_subparsers(dest="verb", required=True)
    for verb in ("create", "run"):
        creating = verbs.add_parser(verb)
        for repeated in ("--annotation", "--env", "--volume"):
            creating.add_argument(repeated, action="append", default=[])
        creating.add_argument("--qos", default="burstable", help="empty for Guaranteed")
        creating.add_argument("--limit", type=float, default=0)
        creating.add_argument("--shares", type=int, default=2)
        creating.add_argument("--cpuset", default="")
        creating.add_argument("command", nargs="*")
    for verb in ("start", "stop", "remove"):
        verbs.add_parser(verb).add_argument("id")
    executing = verbs.add_parser("exec")
    executing.add_argument("id")
    executing.add_argument("command", nargs="+")
    options = parser.parse_args()

    if options.verb in ("create", "run"):
        container = create(options)
        print(container, flush=True)
        if options.verb == "run":
            call("StartContainer", {1: container})
    elif options.verb == "exec":
        print(call("ExecSync", {1: options.id, 2: options.command}), end="")
    else:
        call(f"{options.verb.title()}Container", {1: options.id})


main()
