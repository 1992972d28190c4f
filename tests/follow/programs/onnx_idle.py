"""onnx_idle.py: prints the usual CPU time, in ms, that ONNX Runtime burns after a request."""

import runpy
import time
from pathlib import Path

programs = Path(__file__).resolve().parents[2] / "cli/programs"
request = runpy.run_path(str(programs / "infer-forever.py"))["onnx_request"](2)
burnt = []
for _ in range(4):
    request()
    before = time.process_time()
    time.sleep(0.3)
    burnt.append(time.process_time() - before)
print(round(1000 * sorted(burnt)[1]))
