"""llama_tokens.py SOCKET SECONDS: prints each distinct answer of a llama-server to one prompt."""

import http.client
import json
import socket
import sys
import time

BODY = {"prompt": list(range(3, 67)), "n_predict": 64, "temperature": 0, "ignore_eos": True}


def complete() -> str:
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(sys.argv[1])
        body = BODY | {"return_tokens": True, "cache_prompt": False}
        connection.request("POST", "/completion", json.dumps(body))
        return str(json.load(connection.getresponse())["tokens"])


answers, end = {complete()}, time.monotonic() + float(sys.argv[2])
while time.monotonic() < end:
    answers.add(complete())
print(*answers, sep="\n")
