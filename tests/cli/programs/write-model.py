#!/usr/bin/env python3
"""write-model.py FILE ARCHITECTURE TYPE [BYTES]: the header of a GGUF file, and then a hole.

TYPE is its general.file_type, or tensor=N for a file that has only the type of one tensor.
ARCHITECTURE may go on with ",pooling_type=N" or ",attention.causal=N".
"""

import struct
import sys


def text(value):
    return struct.pack("<Q", len(value)) + value.encode()


def main(path, architecture, kind, size=0):
    architecture, *settings = architecture.split(",")
    tokens = [text(f"token {i}") for i in range(1000 if size else 2)]
    keys = [
        text("general.architecture") + struct.pack("<I", 8) + text(architecture),
        text("tokens") + struct.pack("<IIQ", 9, 8, len(tokens)) + b"".join(tokens),
        text("scores") + struct.pack("<IIQ2f", 9, 6, 2, 0.5, 0.25),
    ]
    for key, value in (setting.split("=") for setting in settings):
        layout, code = ("<I?", 7) if key == "attention.causal" else ("<II", 4)
        keys.append(text(f"{architecture}.{key}") + struct.pack(layout, code, int(value)))
    tensors = []
    if kind.startswith("tensor="):
        tensors = [
            text("norm") + struct.pack("<IQIQ", 1, 64, 0, 0),
            text("weight") + struct.pack("<I2QIQ", 2, 64, 64, int(kind[7:]), 256),
        ]
    else:
        keys.append(text("general.file_type") + struct.pack("<II", 4, int(kind)))
    with open(path, "wb") as file:
        file.write(b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)))
        file.write(b"".join(keys + tensors))
        file.truncate(max(file.tell(), int(size)))


main(*sys.argv[1:])
