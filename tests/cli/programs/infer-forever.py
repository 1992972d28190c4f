"""infer-forever.py torch|onnx [THREADS]: real inference, beside a pool of sleeping threads.

THREADS is set through the runtime's API. It prints "ready" after the first request.
"""
import sys
import threading
from typing import Callable

WIDTH = 768
SLEEPERS = 40


def torch_request(threads: int) -> Callable[[], object]:
    import torch

    if threads:
        torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 12, batch_first=True).eval()
    tokens = torch.rand(4, 128, WIDTH)
    return lambda: layer(tokens)


def onnx_request(threads: int) -> Callable[[], object]:
    import numpy
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    weights = numpy.full((WIDTH, WIDTH), 1 / WIDTH, numpy.float32)
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [512, WIDTH])]
            for name in ("x0", "x8")]
    nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(8)]
    graph = helper.make_graph(nodes, "chain", *ends, [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = {"x0": numpy.ones((512, WIDTH), numpy.float32)}
    return lambda: session.run(None, inputs)


def main() -> None:
    build = {"torch": torch_request, "onnx": onnx_request}[sys.argv[1]]
    request = build(int(sys.argv[2]) if sys.argv[2:] else 0)
    for _ in range(SLEEPERS):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    request()
    print("ready", flush=True)
    while True:
        request()


if __name__ == "__main__":
    main()
