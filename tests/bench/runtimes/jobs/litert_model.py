"""litert_model.py [THREADS]: one dense layer in LiteRT, with four threads unless told."""

import sys

import flatbuffers
import numpy
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from loop import work

SIZE = 1024


def made(kind, **fields):
    item = kind()
    vars(item).update(fields)
    return item


def model_bytes():
    dense = schema.BuiltinOperator.FULLY_CONNECTED
    weights = numpy.ones((SIZE, SIZE), numpy.float32).view(numpy.uint8).ravel()
    tensors = [made(schema.TensorT, shape=[SIZE, SIZE], buffer=n) for n in (0, 1, 0)]
    operator = made(schema.OperatorT, inputs=[0, 1, -1], outputs=[2])
    graph = made(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[2], operators=[operator])
    code = made(schema.OperatorCodeT, builtinCode=dense, deprecatedBuiltinCode=dense)
    buffers = [schema.BufferT(), made(schema.BufferT, data=weights)]
    model = made(schema.ModelT, version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


interpreter = Interpreter(model_content=model_bytes(), num_threads=int((sys.argv + [4])[1]))
interpreter.allocate_tensors()
work(interpreter.invoke)
