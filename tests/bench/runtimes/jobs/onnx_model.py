"""onnx_model.py onnxruntime|openvino [THREADS [unpinned]]: matrix products, as an ONNX model."""

import sys

import numpy
from loop import work
from onnx import TensorProto, helper, numpy_helper

N, LAYERS = 768, 4

x = numpy.random.default_rng(0).standard_normal((N, N), dtype=numpy.float32) / N**0.5
first, last = (
    helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, x.shape) for i in (0, LAYERS)
)
nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(LAYERS)]
graph = helper.make_graph(nodes, "chain", [first], [last], [numpy_helper.from_array(x, "w")])
opsets = [helper.make_opsetid("", 17)]
model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
threads = int(sys.argv[2]) if len(sys.argv) > 2 else 0

if sys.argv[1] == "onnxruntime":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if threads:
        options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    work(lambda: session.run(None, {"x0": x}))
else:
    import openvino

    core = openvino.Core()
    settings = {"INFERENCE_NUM_THREADS": threads} if threads else {}
    if "unpinned" in sys.argv:
        settings["ENABLE_CPU_PINNING"] = False
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    work(lambda: request.infer([x], share_inputs=True, share_outputs=True))
