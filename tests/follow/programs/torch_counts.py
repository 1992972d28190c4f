"""torch_counts.py FOLDER HOW: works in PyTorch, and keeps FOLDER/PID up to date.

The file has an operation's count, the one that Python sees, and libomp's blocktime. HOW is empty,
a count that the program sets, or one of the words below.
"""

import hashlib
import os
import sys
import threading
from pathlib import Path

import torch
from inside import count_reader, torch_library

how, library, real_count = sys.argv[2], torch_library(), count_reader()
if how == "fork":
    os.fork()
elif how == "pool":
    for _ in range(2):
        threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha1", b"", b"", 2**31 - 1)).start()
elif how.isdigit():
    torch.set_num_threads(int(how))
matrix = torch.rand(512, 512)
print("ready", flush=True)
while True:
    for _ in range(8):
        matrix @ matrix
    counts = real_count(), torch.get_num_threads()
    blocktime = library.kmp_get_blocktime() if hasattr(library, "kmp_get_blocktime") else "-"
    file = Path(sys.argv[1], str(os.getpid()))
    file.with_suffix(".new").write_text(f"{counts[0]} {counts[1]} {blocktime}")
    file.with_suffix(".new").rename(file)
