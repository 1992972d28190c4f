"""threaded_server.py SOCKET: eight threads work in PyTorch, and the first one answers "ok".

On SIGTERM it waits for them, and prints "stopped".
"""

import signal
import socket
import sys
import threading

import torch


def work():
    matrix = torch.rand(256, 256)
    while not stop.is_set():
        matrix @ matrix


stop = threading.Event()
signal.signal(signal.SIGTERM, signal.default_int_handler)
threads = [threading.Thread(target=work) for _ in range(8)]
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
try:
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as connection:
            connection.sendall(b"ok\n")
except KeyboardInterrupt:
    stop.set()
    for thread in threads:
        thread.join()
    print("stopped")
