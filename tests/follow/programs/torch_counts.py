"""torch_counts.py FOLDER [fork|pool|COUNT]: works in PyTorch, and keeps FOLDER/PID up to date.

The file has the real count, the one that Python sees, and libomp's blocktime. The process forks a
second worker, starts a pool of plain threads, or sets a count of its own.
"""

import ctypes
import hashlib
import os
import sys
import threading
from pathlib import Path

import torch

library = ctypes.CDLL(torch._C.__file__)
how = "".join(sys.argv[2:])
if how == "fork":
    os.fork()
elif how == "pool":
    for _ in range(2):
        threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha1", b"", b"", 2**31 - 1)).start()
elif how:
    torch.set_num_threads(int(how))
matrix, file = torch.rand(512, 512), Path(sys.argv[1], str(os.getpid()))
print("ready", flush=True)
while True:
    for _ in range(8):
        matrix @ matrix
    counts = library._ZN2at15get_num_threadsEv(), torch.get_num_threads()
    blocktime = library.kmp_get_blocktime() if hasattr(library, "kmp_get_blocktime") else "-"
    file.with_suffix(".new").write_text(f"{counts[0]} {counts[1]} {blocktime}")
    file.with_suffix(".new").rename(file)
