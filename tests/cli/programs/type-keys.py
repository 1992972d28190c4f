#!/usr/bin/env python3
"""type-keys.py SCRATCH SHELL SETUP KEYS: types at a terminal, and prints numapin's arguments."""
import os
import pty
import signal
import sys


def main(scratch: str, shell: str, setup: str, keys: str) -> None:
    pid, terminal = pty.fork()
    if pid == 0:
        os.environ.update(TERM="xterm", INPUTRC="/dev/null", HISTFILE="/dev/null")
        os.execvp(shell, [shell, "-f" if shell == "zsh" else "--norc", "-i"])
    signal.alarm(60)
    record = f'numapin() {{ echo "$*" >"{scratch}"; exit; }}'
    os.write(terminal, f"{setup}; {record}; PS1=rea''dy\n".encode())
    screen = b""
    while b"ready" not in screen:
        screen += os.read(terminal, 4096)
    os.write(terminal, f"{keys}\n".encode())
    try:
        while os.read(terminal, 4096):
            pass
    except OSError:  # The shell has left.
        pass
    os.waitpid(pid, 0)
    with open(scratch) as file:
        print(file.read(), end="")


main(*sys.argv[1:])
