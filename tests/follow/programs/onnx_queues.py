"""onnx_queues.py SECONDS: run, run_async and ORT_PARALLEL at once, in a session each."""

import concurrent.futures
import os
import queue
import sys
import time

import numpy
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

N = 256
random = numpy.random.default_rng(0)
X, W = random.standard_normal((2, N, N), dtype=numpy.float32) / N**0.5
CELL = random.standard_normal((2, 1, 4 * N, N), dtype=numpy.float32) / N**0.5


def session(threads: int, mode: str = "ORT_SEQUENTIAL") -> onnxruntime.InferenceSession:
    """Two branches, of which the LSTM keeps its helpers for several loops."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"]),
        helper.make_node("Reshape", ["x", "shape"], ["steps"]),
        helper.make_node("LSTM", ["steps", "input", "hidden"], ["states"], hidden_size=N),
    ]
    constants = {"w": W, "shape": numpy.array([4, -1, N]), "input": CELL[0], "hidden": CELL[1]}
    x, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("x", "product", "states")
    )
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "branches", [x], outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = threads
    options.execution_mode = getattr(onnxruntime.ExecutionMode, mode)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(model: onnxruntime.InferenceSession) -> list:
    return model.run(None, {"x": X})


def run_async(model: onnxruntime.InferenceSession) -> list:
    results = queue.Queue()
    names = ["product", "states"]
    model.run_async(names, {"x": X}, lambda outputs, *_: results.put(outputs), None)
    return results.get()


def compare(how, model: onnxruntime.InferenceSession) -> int:
    done, end = 0, time.monotonic() + float(sys.argv[1])
    while done < 10 or time.monotonic() < end:
        for result, expected in zip(how(model), EXPECTED, strict=True):
            numpy.testing.assert_allclose(result, expected, atol=1e-5)
        done += 1
    return done


EXPECTED = run(session(1))
count = int(os.environ["NUMAPIN_THREADS"])
work = (run, session(count)), (run_async, session(count)), (run, session(count, "ORT_PARALLEL"))
run(work[0][1])
print("ready", flush=True)
with concurrent.futures.ThreadPoolExecutor() as pool:
    print(sum(pool.map(compare, *zip(*work))), "results are equal")
