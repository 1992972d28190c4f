"""onnx_idle.py [worker]: prints the usual CPU time, in ms, that ONNX Runtime burns after a request.

With the word, the job has a second worker, which has served two requests and now rests.
"""

import os
import runpy
import sys
import time
from pathlib import Path

programs = Path(__file__).resolve().parents[2] / "cli/programs"
second, served = len(sys.argv) > 1, os.pipe()
is_second = second and os.fork() == 0
request = runpy.run_path(str(programs / "infer-forever.py"))["onnx_request"](2)
if is_second:
    for _ in range(2):
        time.sleep(0.1)
        request()
    os.write(served[1], b".")
    time.sleep(3)
    os._exit(0)
if second:
    os.read(served[0], 1)
burnt = []
for _ in range(4):
    request()
    before = time.process_time()
    time.sleep(0.3)
    burnt.append(time.process_time() - before)
print(round(1000 * sorted(burnt)[1]))
